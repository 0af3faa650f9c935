"""The graph's operators, a file per family. Each has its rule, its kernel and its WebNN name in one place."""

from litewebnn.ops.activation import *
from litewebnn.ops.checks import *
from litewebnn.ops.control import *
from litewebnn.ops.convolution import *
from litewebnn.ops.elementwise import *
from litewebnn.ops.functions import *
from litewebnn.ops.hosts import *
from litewebnn.ops.indexing import *
from litewebnn.ops.linalg import *
from litewebnn.ops.movement import *
from litewebnn.ops.normalization import *
from litewebnn.ops.pooling import *
from litewebnn.ops.quantization import *
from litewebnn.ops.ranking import *
from litewebnn.ops.recurrent import *
from litewebnn.ops.reduction import *
from litewebnn.ops.resampling import *
from litewebnn.ops.spectra import *
from litewebnn.ops.subgraphs import *
from litewebnn.ops.unfolding import *
