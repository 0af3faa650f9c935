// The part of WebNN that the bridge names. Operators are called by the names in a plan.

interface MLOperandDescriptor {
  dataType: string;
  shape: number[];
}

type MLOperand = { readonly shape: readonly number[] };
type MLGraph = { destroy(): void };
type MLTensor = { destroy(): void };

interface MLContext {
  readonly lost?: Promise<unknown>;
  opSupportLimits(): object;
  createTensor(
    descriptor: MLOperandDescriptor & { readable?: boolean; writable?: boolean },
  ): Promise<MLTensor>;
  writeTensor(tensor: MLTensor, data: ArrayBufferView): void;
  readTensor(tensor: MLTensor): Promise<ArrayBuffer>;
  readTensor(tensor: MLTensor, into: ArrayBufferView): Promise<undefined>;
  dispatch(graph: MLGraph, inputs: Record<string, MLTensor>, outputs: Record<string, MLTensor>): void;
  destroy(): void;
}

declare class MLGraphBuilder {
  constructor(context: MLContext);
  constant(descriptor: MLOperandDescriptor, data: ArrayBufferView): MLOperand;
  build(outputs: Record<string, MLOperand>): Promise<MLGraph>;
}

interface Navigator {
  readonly ml: { createContext(options: object): Promise<MLContext> };
}
