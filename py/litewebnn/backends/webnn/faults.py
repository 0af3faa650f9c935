from litewebnn.graph import Node


def cure(node: Node) -> None:
    return None
