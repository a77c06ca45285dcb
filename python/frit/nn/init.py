"""Starting values. Each function gives its tensor a new value, and returns that tensor.

A weight's shape is (outputs, inputs, window...).
"""

from frit._nn import calculate_gain as calculate_gain
from frit._nn import constant_ as constant_
from frit._nn import kaiming_normal_ as kaiming_normal_
from frit._nn import kaiming_uniform_ as kaiming_uniform_
from frit._nn import normal_ as normal_
from frit._nn import ones_ as ones_
from frit._nn import orthogonal_ as orthogonal_
from frit._nn import trunc_normal_ as trunc_normal_
from frit._nn import uniform_ as uniform_
from frit._nn import xavier_normal_ as xavier_normal_
from frit._nn import xavier_uniform_ as xavier_uniform_
from frit._nn import zeros_ as zeros_
