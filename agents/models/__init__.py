"""Models: one small protocol, and what implements it."""

from reflexgrad_agents.models.billing import Billed, Budget
from reflexgrad_agents.models.cache import Cached, DiskStore, Store
from reflexgrad_agents.models.chat import Chat, ToolCall
from reflexgrad_agents.models.loading import DEFAULT_MODEL, NEUTRAL_OPTIONS, load_model
from reflexgrad_agents.models.meter import Metered
from reflexgrad_agents.models.protocol import Model, Reply, Request, Tokens
from reflexgrad_agents.models.scripted import ScriptedModel
from reflexgrad_agents.models.wrappers import ByRole, ModelWrapper

__all__ = [
    "DEFAULT_MODEL",
    "NEUTRAL_OPTIONS",
    "Billed",
    "Budget",
    "ByRole",
    "Cached",
    "Chat",
    "DiskStore",
    "Metered",
    "Model",
    "ModelWrapper",
    "Reply",
    "Request",
    "ScriptedModel",
    "Store",
    "Tokens",
    "ToolCall",
    "load_model",
]
