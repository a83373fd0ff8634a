"""Runs belay as an agent of Harbor, the harness of Terminal-Bench.

docs/performance.md says how to use it.
"""

# Harbor has no types, and is not installed where this is checked.
# mypy: allow-subclassing-any, disable-error-code="import-not-found, import-untyped"

import asyncio
import contextlib
import json
import os
import shlex
import shutil
import tempfile
import tomllib
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import certifi
import toml
from harbor.agents.agent_auth_resolution import ModelConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import (
    AgentSafetyRefusalError,
    BaseInstalledAgent,
    ContextWindowExceededError,
    NonZeroAgentExitCodeError,
    OutputTokenExceededError,
    UnknownApiError,
)
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.trajectories import Trajectory
from pydantic import Field

Event = dict[str, Any]

BELAY = "/installed-agent/belay"
HOME = "/installed-agent/belay-home"
EVENTS = "belay.jsonl"
STDERR = "belay.stderr"

# Go reads every file in this folder. Other programs look only for certain names,
# so the task's own commands trust no more than they did.
AUTHORITIES = "/etc/pki/tls/certs/belay-authorities.pem"
BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")

# The container confines the task and sets its limits, and nobody will ask for an undo.
CONFIG = {
    "approve": "all",
    "sandbox": "none",
    "checkpoints": False,
    "limits": {"memory": "none", "processes": "none", "tmp": "none"},
}

# Harbor's retry options go by these types. They are keyed by a turn's reason.
FAILURES = {
    "model_error": UnknownApiError,
    "refusal": AgentSafetyRefusalError,
    "output_limit": OutputTokenExceededError,
    "context_full": ContextWindowExceededError,
}

CANCEL_SECONDS = 30


class Options(InstalledAgentOptions):
    """What `--agent-kwarg` can set."""

    binary: str | None = Field(
        default=None,
        description="belay's Linux binary on this machine; by default the one on PATH. "
        "{arch} stands for the container's amd64 or arm64.",
    )
    reasoning_effort: Literal["off", "low", "medium", "high"] | None = Field(
        default=None, description="As belay's --thinking."
    )
    max_steps: int | None = Field(default=None, gt=0, description="Steps for a task.")
    max_cost: float | None = Field(
        default=None, gt=0, description="Dollars for a task."
    )


class Belay(BaseInstalledAgent):
    """Copies belay into a task's container, and runs one turn there."""

    options_model = Options
    capabilities = AgentCapabilities(
        atif=True,
        base_url=True,
        mcp_servers=True,
        native_config=True,
        native_web_tools=True,
        reasoning_effort=True,
        skills=True,
    )
    MODEL_CONNECTION = ModelConnectionSpec(
        api_key_destination_names={"gemini": "GEMINI_API_KEY"},
        base_url_destination_names={"default": None},
    )

    @staticmethod
    def name() -> str:
        return "belay"

    def get_version_command(self) -> str:
        return f"{BELAY} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        """Copies files in. It needs no network and no package manager."""
        if not self.model_name:
            raise ValueError("give a model, as in --model anthropic/claude-sonnet-4-6")
        probe = await self.exec_as_agent(environment, "uname -m; id -u")
        machine, user = probe.stdout.split()[-2:]
        await environment.upload_file(self._binary(machine), BELAY)
        await self.exec_as_root(environment, f"chmod 755 {BELAY}; mkdir -p {HOME}")
        await self._install_authorities(environment)
        await self._put(environment, "config.toml", toml.dumps(self._settings()))
        await self._put(environment, "mcp.json", json.dumps(self._servers()))
        if self.skills_dir:
            link = f"ln -sfn {shlex.quote(self.skills_dir)} {HOME}/skills"
            await self.exec_as_root(environment, link)
        await self.exec_as_root(environment, f"chown -hR {int(user)} {HOME}")

    def _binary(self, machine: str) -> Path:
        arch = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
        given = self.options.binary or shutil.which("belay")
        if not given:
            raise ValueError("belay is not on PATH: give --agent-kwarg binary=PATH")
        path = Path(given.replace("{arch}", arch)).expanduser()
        if architecture_of(path) != arch:
            raise ValueError(
                f"{path} is not a binary for linux/{arch}: build one with "
                f"CGO_ENABLED=0 GOOS=linux GOARCH={arch} go build ./cmd/belay"
            )
        return path.resolve()

    async def _install_authorities(self, environment: BaseEnvironment) -> None:
        """Lets belay reach its provider from an image that has no certificates."""
        own = os.environ.get("SSL_CERT_FILE")
        has_bundle = " || ".join(f"[ -s {bundle} ]" for bundle in BUNDLES)
        if not own and (await environment.exec(has_bundle)).return_code == 0:
            return
        await self.exec_as_root(environment, f"mkdir -p {Path(AUTHORITIES).parent}")
        await environment.upload_file(
            Path(own or certifi.where()).resolve(), AUTHORITIES
        )
        await self.exec_as_root(environment, f"chmod 644 {AUTHORITIES}")

    def _settings(self) -> dict[str, Any]:
        given = self.config_source or {}
        if isinstance(given, Path):
            given = tomllib.loads(given.read_text(encoding="utf-8-sig"))
        return {**CONFIG, **given}

    def _servers(self) -> dict[str, Any]:
        servers: dict[str, Any] = {}
        for server in self.mcp_servers:
            if server.transport == "stdio":
                servers[server.name] = {"command": server.command, "args": server.args}
            else:
                kind = "sse" if server.transport == "sse" else "http"
                servers[server.name] = {"type": kind, "url": server.url}
        return {"mcpServers": servers}

    async def _put(self, environment: BaseEnvironment, name: str, text: str) -> None:
        """Writes a file in belay's home. No shell sees its text."""
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, name)
            source.write_bytes(text.encode())
            await environment.upload_file(source, f"{HOME}/{name}")
        await self.exec_as_root(environment, f"chmod 644 {HOME}/{name}")

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        """Returns when the turn has ended. belay stays, and so do the task's services."""
        session = f"harbor-{uuid.uuid4().hex[:12]}"
        await self._put(environment, session, self.render_instruction(instruction))
        passed = await self._task_credentials(environment)
        command = shlex.join([BELAY, "run", *self._flags(session), *passed])
        env = {**self.model_connection.env, "BELAY_HOME": HOME}
        try:
            ended = await self.exec_as_agent(
                environment, self._script(command, session), env=env
            )
        except asyncio.CancelledError:
            # Harbor's time is up. The agent must not work on beside the verifier.
            with contextlib.suppress(Exception):  # The timeout is what to report.
                await environment.exec(
                    f"{BELAY} cancel {session}",
                    env={"BELAY_HOME": HOME},
                    timeout_sec=CANCEL_SECONDS,
                )
            raise
        raise_unless_completed(json.loads(ended.stdout.strip().split("\n")[-1]))

    def _flags(self, session: str) -> list[str]:
        values = {
            "session": session,
            "model": self.model_name,
            "base-url": self.model_connection.user_supplied_base_url,
            "thinking": self.options.reasoning_effort,
            "max-steps": self.options.max_steps,
            "max-cost": self.options.max_cost,
            "deny": "web_fetch" if self.options.disable_web_search else None,
        }
        given = [f"--{name}={value}" for name, value in values.items() if value]
        return ["--json", "--linger", "--ask-user=false", *given]

    async def _task_credentials(self, environment: BaseEnvironment) -> list[str]:
        """Gives the flags that let commands have the image's own passwords and tokens.

        belay would withhold them, as it still does those that Harbor gives the agent.
        """
        report = await environment.exec(
            f"{BELAY} doctor --json", env={"BELAY_HOME": HOME}
        )
        checks = {
            c.get("name"): c.get("detail") for c in objects_in(report.stdout or "")
        }
        withheld = set((checks.get("withheld variables") or "").split()) - {"none"}
        agents = {*self.extra_env, *self.model_connection.env}
        return [f"--pass-env={name}" for name in sorted(withheld - agents)]

    def _script(self, command: str, session: str) -> str:
        """Starts belay apart from this shell, and prints the event that ends its turn."""
        events = shlex.quote(str(self.environment_logs_dir / EVENTS))
        stderr = shlex.quote(str(self.environment_logs_dir / STDERR))
        return f"""
            mkdir -p {shlex.quote(str(self.environment_logs_dir))} && : >{events} || exit
            set -m
            {command} <{HOME}/{session} >>{events} 2>{stderr} &
            belay=$!
            set +m
            ending() {{ tail -n 20 {events} | grep '^{{"type":"turn.finished".*}}$'; }}
            while kill -0 $belay 2>/dev/null; do
                ending && exit
                sleep 0.2
            done
            ending && exit
            tail -n 20 {stderr} >&2
            exit 1
        """

    def populate_context_post_run(self, context: AgentContext) -> None:
        """Reads the log, which is there after a failure or a timeout too."""
        path = self.logs_dir / EVENTS
        if not path.exists():
            return
        text = path.read_text(encoding="utf-8", errors="replace")
        events = [event for event in objects_in(text) if "seq" in event]
        if not any(event["type"] == "turn.started" for event in events):
            return
        total = metrics_of(total_usage(events))
        context.n_input_tokens = total["prompt_tokens"]
        context.n_cache_tokens = total["cached_tokens"]
        context.n_output_tokens = total["completion_tokens"]
        context.cost_usd = total["cost_usd"]
        steps = steps_of(events)
        trajectory = Trajectory(
            session_id=events[0]["session"],
            agent={
                "name": self.name(),
                "version": self.version() or "unknown",
                "model_name": self.model_name,
            },
            steps=steps,
            final_metrics={f"total_{name}": n for name, n in total.items()}
            | {"total_steps": len(steps)},
        )
        written = trajectory.model_dump_json(indent=2, exclude_none=True)
        (self.logs_dir / "trajectory.json").write_text(written, encoding="utf-8")


def architecture_of(path: Path) -> str | None:
    """Gives Go's name for the processor that an ELF file is for."""
    with path.open("rb") as file:
        header = file.read(20)
    if not header.startswith(b"\x7fELF"):
        return None
    return {62: "amd64", 183: "arm64"}.get(int.from_bytes(header[18:20], "little"))


def objects_in(text: str) -> Iterator[Event]:
    """Reads JSON lines, and passes over one that was cut short or is a shell's."""
    for line in text.split("\n"):
        try:
            value = json.loads(line)
        except json.JSONDecodeError:
            continue
        if isinstance(value, dict):
            yield value


def raise_unless_completed(ending: Event) -> None:
    if ending["outcome"] != "completed":
        failure = FAILURES.get(ending["reason"], NonZeroAgentExitCodeError)
        detail = ending.get("error", "")
        raise failure(f"belay's turn {ending['outcome']}: {ending['reason']}: {detail}")


def total_usage(events: list[Event]) -> Event:
    """Gives belay's own total or, if it was killed first, the sum of its requests."""
    spent: dict[object, Event] = {}
    for event in events:
        if event["type"] == "turn.finished":
            return dict(event.get("session_usage") or {})
        if "usage" in event:
            # Each report of a subagent's holds its totals so far.
            key = event["call"] if event.get("for") == "task" else event["seq"]
            spent[key] = event["usage"]
    counts = ("input", "output", "cache_read", "cache_write")
    total = {name: sum(u.get(name, 0) for u in spent.values()) for name in counts}
    costs = [u["cost"] for u in spent.values() if u.get("cost") is not None]
    return {**total, "cost": sum(costs) if costs else None}


def metrics_of(usage: Event) -> dict[str, Any]:
    """Harbor's count of input includes the cache's tokens, which belay's leaves out."""
    prompt = sum(usage.get(name, 0) for name in ("input", "cache_read", "cache_write"))
    return {
        "prompt_tokens": prompt,
        "cached_tokens": usage.get("cache_read", 0),
        "completion_tokens": usage.get("output", 0),
        "cost_usd": usage.get("cost"),
    }


def steps_of(events: list[Event]) -> list[dict[str, Any]]:
    """Gives a log as the steps of Harbor's trajectory format, ATIF."""
    outputs = {
        e["call"]: e.get("output", "") for e in events if e["type"] == "call.finished"
    }
    steps: list[dict[str, Any]] = []
    for event in events:
        match event["type"]:
            case "instructions.loaded":
                step = {"source": "system", "message": event["text"]}
            case "context.compacted":
                step = {"source": "system", "message": event.get("summary", "")}
            case "turn.started":
                step = {"source": "user", "message": event["prompt"]}
            case "step.finished":
                step = reply_of(event, outputs)
            case _:
                continue
        steps.append({"step_id": len(steps) + 1, "timestamp": event["time"], **step})
    return steps


def reply_of(event: Event, outputs: dict[str, str]) -> dict[str, Any]:
    parts = event.get("parts") or []

    def text_of(kind: str) -> str:
        return "".join(p.get("text", "") for p in parts if p["kind"] == kind)

    calls = [
        {
            "tool_call_id": part["call"],
            "function_name": part.get("tool", ""),
            "arguments": part.get("input") or {},
        }
        for part in parts
        if part["kind"] == "call"
    ]
    results = [
        {
            "source_call_id": call["tool_call_id"],
            "content": outputs[call["tool_call_id"]],
        }
        for call in calls
        if call["tool_call_id"] in outputs
    ]
    return {
        "source": "agent",
        "model_name": event.get("model"),
        "message": text_of("text"),
        "reasoning_content": text_of("reasoning") or None,
        "tool_calls": calls or None,
        "observation": {"results": results} if results else None,
        "metrics": metrics_of(event.get("usage") or {}),
    }
