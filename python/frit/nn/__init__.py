"""Neural networks, with PyTorch's names and meanings: layers, and the functions that they apply."""

import functools as _functools
import sys as _sys

from frit import _refuse, _spellings
from frit._nn import Batches as Batches
from frit._nn import Buffer as Buffer
from frit._nn import KVCache as KVCache
from frit._nn import Parameter as Parameter
from frit._nn import load_checkpoint as load_checkpoint
from frit._nn import save_checkpoint as save_checkpoint
from frit.nn import functional as functional
from frit.nn import init as init
from frit.nn._containers import Identity as Identity
from frit.nn._containers import Lambda as Lambda
from frit.nn._containers import ModuleDict as ModuleDict
from frit.nn._containers import ModuleList as ModuleList
from frit.nn._containers import Sequential as Sequential
from frit.nn._generated_functions import *  # noqa: F403
from frit.nn._generated_layers import *  # noqa: F403
from frit.nn._hooks import RemovableHandle as RemovableHandle
from frit.nn._module import IncompatibleKeys as IncompatibleKeys
from frit.nn._module import Module as Module
from frit.nn._module import functional_call as functional_call
from frit.nn._transformer import Transformer as Transformer
from frit.nn._transformer import TransformerDecoder as TransformerDecoder
from frit.nn._transformer import TransformerDecoderLayer as TransformerDecoderLayer
from frit.nn._transformer import TransformerEncoder as TransformerEncoder
from frit.nn._transformer import TransformerEncoderLayer as TransformerEncoderLayer

globals()["__getattr__"] = _functools.partial(_refuse, __name__)
_spellings.give_hints(Module, "model")

# Older pickles look for the layers in these modules.
for _name in ("_attention", "_layers", "_norms", "_spatial"):
    _sys.modules[f"{__name__}.{_name}"] = _sys.modules[__name__]
