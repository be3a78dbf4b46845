"""A stand-in for OpenRouter on loopback, for rehearsals and tests."""

from runner.simulator.script import Answer, Endpoint, Fault, Faults, Respond, in_turn, tool_call
from runner.simulator.server import Received, Simulator

__all__ = [
    "Answer",
    "Endpoint",
    "Fault",
    "Faults",
    "Received",
    "Respond",
    "Simulator",
    "in_turn",
    "tool_call",
]
