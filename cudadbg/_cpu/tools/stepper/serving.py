"""Answers questions while the device is stopped."""

from __future__ import annotations

import traceback
from multiprocessing.connection import Connection
from typing import Any

from cudadbg._cpu.tools.stepper.controls import Controls
from cudadbg._errors import CudadbgError
from cudadbg._target.debugging import Answer, Question


def answer(controls: Controls, question: Question) -> Answer:
    try:
        owner = controls if question.method == "aim" else controls.inspection
        return Answer(getattr(owner, question.method)(*question.arguments))
    except Exception as error:
        return Answer(failure(error))


def answer_questions(link: Connection, controls: Controls) -> Any:
    """Returns the first message that is none."""
    while isinstance(message := link.recv(), Question):
        link.send(answer(controls, message))
    return message


def failure(error: BaseException) -> Exception:
    if isinstance(error, CudadbgError):
        return error
    return RuntimeError(f"cudadbg's debugger failed:\n{''.join(traceback.format_exception(error))}")
