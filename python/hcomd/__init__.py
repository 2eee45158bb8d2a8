"""The client of hcomd. It needs only numpy; `hcomd.torch` has what is for PyTorch."""

from ._attachment import Attachment
from ._client import Client
from ._errors import HcomdError
from ._features import Features
from ._group import Group
from ._job import Job
from ._lookups import Lookup
from ._messages import Message, Messages
from ._region import Region
from ._table import Neighbours, Rows, Table
from ._weights import HeldWeights, Weights

__all__ = [
    "Attachment",
    "Client",
    "Features",
    "Group",
    "HcomdError",
    "HeldWeights",
    "Job",
    "Lookup",
    "Message",
    "Messages",
    "Neighbours",
    "Region",
    "Rows",
    "Table",
    "Weights",
]
