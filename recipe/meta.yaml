# For Pyodide's distribution. It goes in pyodide-recipes/packages/litewebnn/, with a clone beside pyodide-recipes.
package:
  name: litewebnn
  version: 0.1.0
  top-level:
    - litewebnn
    - litewebnn_text
source:
  path: ../../../litewebnn
requirements:
  run:
    - numpy
    - flatbuffers
  executable:
    - npm
test:
  imports:
    - litewebnn
    - litewebnn.interpreter
    - litewebnn.nn
about:
  summary: Neural networks in the browser from Python
  license: MIT
