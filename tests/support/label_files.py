"""The same three labels in each format that people have them in."""

import json

PETS = "cat", "dog, small", "grünfink"

LABEL_FILES = {
    "lines": "cat\ndog, small\ngrünfink\n",
    "teachable.txt": "0 cat\n1 dog, small\n2 grünfink\n",
    "from_one.txt": "3: grünfink\n1: cat\n2: dog, small\n",
    "numbers_last.csv": 'grünfink,2\ncat,0\n"dog, small",1\n',
    "yamnet.csv": 'index,mid,display_name\n0,/x/a,cat\n2,/x/c,grünfink\n1,/x/b,"dog, small"\n',
    "spreadsheet.csv": "Pets;\n\nClass;Label\ndog, small;2\ncat;1\n;\ngrünfink;3\n",
    "flow_list.yaml": "train: ../a\n\nnc: 3\nnames: ['cat', \"dog, small\",  # more\n  grünfink]\nother:\n  a: 1\n",
    "flow_mapping.yaml": "names: {1: 'dog, small', 0: cat, 2: \"gr\\xFCnfink\"}\n",
    "block_list.yaml": "names:\n- cat\n- dog, small\n- grünfink\nnc: 3\n",
    "block_mapping.yaml": "names: # all\n  0: cat # kitten\n\n  2: 'grünfink'\n  1: dog, small\nget: |\n  0: a\n",
    "map.pbtxt": (
        '# Pets\nitem {\n  name: "/x/a"\n  id: 1\n  display_name: "cat"\n  keypoints { id: 0 label: \'nose\' }\n}\n'
        "item { id: 3, name: 'grünfink' }\nitem: {\n  id: 2\n  name: 'dog, small'\n}\n"
    ),
    "config.json": json.dumps(
        {"dim": 8, "id2label": dict(enumerate(PETS)), "label2id": {"LABEL_0": 0}}, indent=2
    ),
    "keras.json": json.dumps({PETS[i]: i for i in (2, 0, 1)}),
    "class_index.json": json.dumps({i: [f"n0000000{i}", name] for i, name in enumerate(PETS)}),
    "metadata.json": json.dumps({"tmVersion": "2.4.7", "labels": PETS, "imageSize": 224}),
    "coco.json": json.dumps({"categories": [{"id": i, "name": name} for i, name in enumerate(PETS, 1)]}),
}
