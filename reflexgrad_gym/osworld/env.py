"""OSWorld's `DesktopEnv`, in a child process, as a `TextEnv`."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import Any, cast
from xml.parsers.expat import ExpatError

import gymnasium as gym

from reflexgrad_gym.contract import Opening, Outcome, StepResult, TextEnv
from reflexgrad_gym.errors import MissingFile, UsageError
from reflexgrad_gym.osworld.keyboard import fix_less_than
from reflexgrad_gym.osworld.process import Child, OSWorldError
from reflexgrad_gym.osworld.screen import describe_screen
from reflexgrad_gym.osworld.tasks import find_checkout, load_tasks, playable
from reflexgrad_gym.wrappers import TextWrapper

PROVIDERS = ("vmware", "virtualbox", "docker", "aws", "azure", "aliyun", "volcengine")
TEMPLATES = (
    "pyautogui.click({x}, {y})",
    "pyautogui.doubleClick({x}, {y})",
    "pyautogui.rightClick({x}, {y})",
    "pyautogui.moveTo({x}, {y})",
    "pyautogui.dragTo({x}, {y}, duration=1)",
    "pyautogui.scroll({clicks})",
    "pyautogui.write('{text}')",
    "pyautogui.press('{key}')",
    "pyautogui.hotkey('{key}', '{key}')",
    "WAIT",
    "DONE",
    "FAIL",
)
WELCOME = (
    "You are at a computer, whose password is {password!r}. A command is Python that calls "
    "pyautogui; join several calls with semicolons. Say DONE once the task is finished, or FAIL if "
    "it cannot be done. Each line of the screen is a thing's role, its name, any content after an "
    "equals sign, and the point (x, y) to click.\n\n{screen}"
)


class OSWorldEnv(TextEnv):
    """Desktop tasks in a VM, which starts at the first reset and stops at `close`.

    An action is Python that uses pyautogui, and runs in the VM alone; or `WAIT`, `DONE` or `FAIL`.
    The observation's text is the screen's accessibility tree. OSWorld's evaluator runs once, after
    `DONE`, `FAIL` or the step limit, and only a full `info["score"]` of 1 is a win.

    Args:
        data_dir: OSWorld's checkout, by default `$OSWORLD_DIR`.
        python: The interpreter that has OSWorld, by default `$OSWORLD_PYTHON`.
        provider_name: Where the VM runs: one of `PROVIDERS`.
        split: A list in `evaluation_examples/`, such as `test_all`. The default is every task.
        desktop, path_to_vm: Passed on to `DesktopEnv`.
        max_concurrency: The most VMs that a run holds at once.
        allow_host_code: Keep the tasks whose evaluators run the VM's text as code on the host.
        start_wait, pause, end_wait: Seconds to wait after set-up, an action, and the last one.
        timeout, boot_timeout: Seconds allowed for one call, and for the VM's first start.

    Example:
        env = gym.make("reflexgrad_gym/OSWorld-v0", provider_name="docker", split="test_small")
    """

    def __init__(
        self,
        data_dir: str | Path | None = None,
        python: str | Path | None = None,
        provider_name: str | None = None,
        split: str | None = None,
        desktop: dict[str, Any] | None = None,
        path_to_vm: str | None = None,
        max_concurrency: int = 1,
        allow_host_code: bool = False,
        start_wait: float = 60,
        pause: float = 2,
        end_wait: float = 20,
        timeout: float = 900,
        boot_timeout: float = 3600,
    ) -> None:
        self._checkout = find_checkout(_given(data_dir, "data_dir", "OSWORLD_DIR"))
        self._python = _find_program(_given(python, "python", "OSWORLD_PYTHON"))
        if provider_name not in PROVIDERS:
            raise UsageError(
                f"provider_name says where the VM runs: one of {', '.join(PROVIDERS)}, "
                f"not {provider_name!r}."
            )
        if not isinstance(desktop, dict | None):
            raise UsageError(f"desktop is a dict of DesktopEnv's arguments, not {desktop!r}.")
        if not isinstance(max_concurrency, int) or max_concurrency < 1:
            raise UsageError(f"max_concurrency is at least 1, not {max_concurrency!r}.")
        if path_to_vm and provider_name != "docker" and max_concurrency > 1:
            raise UsageError("Episodes cannot share a VM: drop path_to_vm or max_concurrency.")
        seconds = (start_wait, pause, end_wait, timeout, boot_timeout)
        if not all(isinstance(wait, int | float) and wait >= 0 for wait in seconds):
            raise UsageError(f"Waits and timeouts are seconds, 0 or more, not {seconds}.")
        self._desktop = {"headless": True, **(desktop or {})}
        self._desktop |= {"provider_name": provider_name, "path_to_vm": path_to_vm}
        image = str(self._desktop.get("snapshot_name"))
        if provider_name == "aws" and not (
            self._desktop.get("region") and image.startswith("ami-")
        ):
            raise UsageError(
                "AWS needs a region, and OSWorld's image there to go back to between tasks: "
                'desktop={"region": "us-east-1", "snapshot_name": "ami-..."}.'
            )
        self.split, self.max_concurrency = split, max_concurrency
        self.start_wait, self.pause, self.end_wait, self.timeout, self.boot_timeout = seconds
        self._child: Child | None = None
        self._score: float | None = None

        self._tasks = load_tasks(self._checkout, split)
        proxy = bool(self._desktop.get("enable_proxy"))
        super().__init__(playable(self._tasks, self._checkout, allow_host_code is True, proxy))

    def category(self, task_id: str) -> str:
        return task_id.partition("/")[0]

    def digest(self, task_id: str) -> str:
        return hashlib.sha256(json.dumps(self._tasks[task_id], sort_keys=True).encode()).hexdigest()

    def start(self, task_id: str) -> Opening:
        if self._child is None or not self._child.running:
            self._child = Child(self._python, self._checkout)
            booted = self._child.call("boot", self.boot_timeout, **self._desktop)
            self._child.vm, self._password = f"The VM {booted['vm']}", booted["password"]
        self._score = None
        task = self._tasks[task_id]
        self._call("reset", task=task)
        time.sleep(self.start_wait)
        text = WELCOME.format(password=self._password, screen=self._screen("observe"))
        return Opening(task["instruction"], text, templates=TEMPLATES)

    def play(self, command: str) -> Outcome:
        # OSWorld knows its three words only in capitals, and would run any other as Python.
        word = command.strip().upper()
        action = word if word in {"WAIT", "DONE", "FAIL"} else fix_less_than(command.strip())
        screen = self._screen("step", action=action, pause=self.pause)
        if action not in {"DONE", "FAIL"}:
            return Outcome(screen)
        won = self.judge()["is_success"]
        return Outcome(screen, won=won, lost=not won)

    def step(self, action: str) -> StepResult:
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward, terminated, truncated, info | (self.judge() if terminated else {})

    def judge(self) -> dict[str, Any]:
        """End the episode, and give its `score` and `is_success`.

        OSWorld's evaluator changes the VM, so it runs only the first time.
        """
        self._playing = False
        if self._score is None:
            time.sleep(self.end_wait)
            self._score = float(self._call("evaluate"))
        return {"score": self._score, "is_success": self._score >= 1}

    def close(self) -> None:
        self._playing = False
        if self._child is not None:
            self._child.close()

    def _screen(self, name: str, **arguments: Any) -> str:
        try:
            return describe_screen(self._call(name, **arguments))
        except ExpatError as error:
            raise OSWorldError(f"The VM's accessibility tree cannot be read: {error}") from error

    def _call(self, name: str, **arguments: Any) -> Any:
        if self._child is None or not self._child.running:
            raise gym.error.ResetNeeded("OSWorld's process has ended: call reset() first.")
        return self._child.call(name, self.timeout, **arguments)


class VerdictAtLimit(TextWrapper):
    """Evaluates an episode that the step limit cuts short. It goes outside `TimeLimit`.

    Example:
        env = VerdictAtLimit(TimeLimit(OSWorldEnv(provider_name="docker"), 15))
    """

    def step(self, action: str) -> StepResult:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if truncated and not terminated:
            info |= cast(OSWorldEnv, self.unwrapped).judge()
            reward, terminated = float(info["is_success"]), info["is_success"]
        return obs, reward, terminated, truncated, info


def _given(value: str | Path | None, option: str, variable: str) -> str | Path:
    if found := value or os.environ.get(variable):
        return found
    raise UsageError(f"OSWorld needs the option {option}, or ${variable}: see docs/osworld.md.")


def _find_program(python: str | Path) -> str:
    if (found := shutil.which(Path(python).expanduser())) is None:
        raise MissingFile(f"OSWorld's interpreter {str(python)!r} is not a program.")
    return str(Path(found).absolute())  # Not resolved: a venv's python is a link out of the venv.
