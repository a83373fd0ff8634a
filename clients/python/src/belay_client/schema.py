# Generated from docs/openapi.json by clients/generate. Do not edit.

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict


class Accepted(TypedDict):
    queued: bool
    """
    Its turn.started will have seq as input, or an input.delivered or input.dropped among inputs
    """
    repeated: bool
    """
    The Idempotency-Key was known, and this tells of the first prompt that had it
    """
    seq: int
    """
    Of the prompt's turn.started or, if it was queued, its input.queued
    """
    session: str
    turn: NotRequired[int]
    """
    The turn that it has become, if it has yet
    """


class AgentPromptedEvent(TypedDict):
    agent: str
    agent_session: str
    fresh: NotRequired[bool]
    model: NotRequired[str]
    seq: int
    session: str
    time: str
    type: Literal["agent.prompted"]


class Answer(TypedDict):
    by: NotRequired[str]
    """
    Who answers, for the log
    """
    decision: NotRequired[Literal["allow", "allow_session", "deny"]]
    """
    Needed unless there is a result
    """
    reason: NotRequired[str]
    """
    What the model reads after a denial, such as a client tool's error
    """
    result: NotRequired[Any]
    """
    The answer to a question, or a client tool's result: text, or any other JSON
    """


class AnswerRejectedEvent(TypedDict):
    error: str
    seq: int
    session: str
    time: str
    type: Literal["answer.rejected"]


class ApprovalRequested(TypedDict):
    approval: str
    basis: NotRequired[str]
    call: str
    deadline: NotRequired[str]
    grants: NotRequired[list[str]]
    input: Any
    kind: NotRequired[str]
    preview: str
    reason: str
    tool: str


class ApprovalRequestedEvent(TypedDict):
    approval: str
    basis: NotRequired[str]
    call: str
    deadline: NotRequired[str]
    grants: NotRequired[list[str]]
    input: Any
    kind: NotRequired[str]
    preview: str
    reason: str
    seq: int
    session: str
    time: str
    tool: str
    type: Literal["approval.requested"]


class ApprovalResolvedEvent(TypedDict):
    approval: str
    by: str
    call: str
    decision: str
    reason: NotRequired[str]
    seq: int
    session: str
    time: str
    type: Literal["approval.resolved"]


class BackgroundEndedEvent(TypedDict):
    note: str
    seq: int
    session: str
    time: str
    type: Literal["background.ended"]


class CallStartedEvent(TypedDict):
    approval: NotRequired[str]
    call: str
    child: NotRequired[str]
    input: Any
    observed: NotRequired[bool]
    read_only: bool
    seq: int
    session: str
    time: str
    tool: str
    type: Literal["call.started"]


class CancelRequestedEvent(TypedDict):
    by: str
    seq: int
    session: str
    time: str
    type: Literal["cancel.requested"]


class ChangedPath(TypedDict):
    call: NotRequired[str]
    path: str


class Checkpoint(TypedDict):
    label: str


class CheckpointSkippedEvent(TypedDict):
    reason: str
    seq: int
    session: str
    time: str
    type: Literal["checkpoint.skipped"]


class CheckpointTakenEvent(TypedDict):
    by: str
    call: NotRequired[str]
    label: NotRequired[str]
    missed: NotRequired[list[str]]
    seq: int
    session: str
    time: str
    tree: str
    type: Literal["checkpoint.taken"]
    unsettled: NotRequired[bool]


class CompactionRequestedEvent(TypedDict):
    by: str
    seq: int
    session: str
    time: str
    type: Literal["compaction.requested"]


class ConfiguredEvent(TypedDict):
    agent: NotRequired[str]
    allow: NotRequired[list[str]]
    approval_timeout_ms: NotRequired[int]
    approve: str
    ask: NotRequired[list[str]]
    ask_user: NotRequired[bool]
    asked: NotRequired[Any]
    base_url: NotRequired[str]
    context_window: NotRequired[int]
    deny: NotRequired[list[str]]
    dir: str
    fallback: NotRequired[list[str]]
    kit: NotRequired[Any]
    llama_args: NotRequired[list[str]]
    max_cost: NotRequired[float]
    max_output_tokens: NotRequired[int]
    max_steps: NotRequired[int]
    max_tokens: NotRequired[int]
    model: str
    no_checkpoints: NotRequired[bool]
    no_compaction: NotRequired[bool]
    output_schema: NotRequired[str]
    parent: NotRequired[str]
    sandbox: str
    seq: int
    served: NotRequired[str]
    session: str
    skills: NotRequired[list[str]]
    thinking: NotRequired[str]
    time: str
    timeout_ms: NotRequired[int]
    tool_calls: NotRequired[str]
    type: Literal["session.configured"]


class Delta(TypedDict):
    call: NotRequired[str]
    done: NotRequired[int]
    kind: str
    part: int
    phase: str
    session: str
    text: NotRequired[str]
    tool: NotRequired[str]
    total: NotRequired[int]
    type: Literal["delta"]


class Document(TypedDict):
    hash: str
    media_type: str
    pages: NotRequired[int]


class DocumentsDroppedEvent(TypedDict):
    note: str
    reason: str
    seq: int
    session: str
    time: str
    type: Literal["context.documents_dropped"]


class Error(TypedDict):
    approvals: NotRequired[list[ApprovalRequested]]
    """
    What a parked turn waits for
    """
    code: str
    """
    For programs: such as invalid, not_found, busy, parked or answered
    """
    detail: str
    """
    For people
    """
    status: int


class File(TypedDict):
    action: str
    inferred: NotRequired[bool]
    path: str
    reason: NotRequired[str]


class FilesChangedEvent(TypedDict):
    by: str
    changes: str
    count: int
    inferred: NotRequired[bool]
    journal: NotRequired[str]
    paths: NotRequired[list[ChangedPath]]
    seq: int
    session: str
    since: int
    time: str
    type: Literal["files.changed"]


class Fork(TypedDict):
    dir: NotRequired[str]
    """
    A new or empty folder under a root, which gets a copy of the workspace; by default the two share one
    """
    id: NotRequired[str]
    turn: NotRequired[int]
    """
    The last that it shares; by default the last that has ended
    """


class Forked(TypedDict):
    id: str
    lacking: NotRequired[list[str]]
    """
    What the copy of the workspace lacks
    """


ForkedEvent = TypedDict(
    "ForkedEvent",
    {
        "dir": str,
        "from": str,
        "git": NotRequired[str],
        "note": NotRequired[str],
        "seq": int,
        "session": str,
        "time": str,
        "turn": int,
        "type": Literal["session.forked"],
    },
)


class Grant(TypedDict):
    approval: str
    by: str
    covers: list[str]


class GrantPage(TypedDict):
    items: list[Grant]
    next: NotRequired[str]
    """
    If there may be more, what to send as after
    """


class GrantRevokedEvent(TypedDict):
    approval: str
    by: str
    seq: int
    session: str
    time: str
    type: Literal["grant.revoked"]


class HookFinishedEvent(TypedDict):
    allow: NotRequired[bool]
    approval: NotRequired[str]
    block: NotRequired[str]
    call: NotRequired[str]
    context: NotRequired[str]
    error: NotRequired[str]
    hook: str
    input: NotRequired[Any]
    masked: NotRequired[bool]
    on: str
    output: NotRequired[str]
    seq: int
    session: str
    time: str
    type: Literal["hook.finished"]


class Image(TypedDict):
    hash: str
    media_type: str


class ImagesDroppedEvent(TypedDict):
    reason: str
    seq: int
    session: str
    time: str
    type: Literal["context.images_dropped"]


class Imported(TypedDict):
    approvals: list[ApprovalRequested]
    files: list[File]
    model: str
    open: bool
    session: str


class InputDeliveredEvent(TypedDict):
    images: NotRequired[list[Image]]
    inputs: list[int] | None
    seq: int
    session: str
    text: str
    time: str
    type: Literal["input.delivered"]


class InputDroppedEvent(TypedDict):
    by: str
    inputs: list[int] | None
    seq: int
    session: str
    time: str
    type: Literal["input.dropped"]


class InputQueuedEvent(TypedDict):
    asked: NotRequired[Any]
    delivery: str
    images: NotRequired[list[Image]]
    key: NotRequired[str]
    seq: int
    session: str
    text: str
    time: str
    traceparent: NotRequired[str]
    type: Literal["input.queued"]


class InstructionsLoadedEvent(TypedDict):
    seq: int
    session: str
    text: str
    time: str
    type: Literal["instructions.loaded"]
    warnings: NotRequired[list[str]]


class KitDirect(TypedDict):
    args_into: NotRequired[str]
    """
    The dotted path of the arguments in the body; by default its top
    """
    body: NotRequired[Any]
    """
    An object that is laid over the arguments
    """
    context: NotRequired[dict[str, str]]
    """
    Bindings, by paths in the body
    """
    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    """
    {NAME} is filled in from the body, and taken out of it
    """


class KitEndpoint(TypedDict):
    foreign: NotRequired[bool]
    headers: NotRequired[dict[str, str]]
    """
    Values may hold ${NAME}
    """
    key: NotRequired[str]
    """
    The provider's key, as ${NAME}
    """
    provider: NotRequired[str]
    """
    The only one that gets the key and headers; by default that of the model that the kit came with
    """


class KitFile(TypedDict):
    content: str
    executable: NotRequired[bool]
    path: str


class KitRule(TypedDict):
    pattern: str
    permission: Literal["allow", "ask", "deny"]


class KitSkill(TypedDict):
    body: str
    description: str
    files: NotRequired[list[KitFile]]
    manual: NotRequired[bool]
    """
    The model cannot load it
    """
    name: str


class KitTool(TypedDict):
    bindings: NotRequired[dict[str, str]]
    """
    From a dotted path in what a callback is sent to $ctx.PATH in the context; they override the model
    """
    code: NotRequired[str]
    """
    Defines main
    """
    description: NotRequired[str]
    direct: NotRequired[KitDirect]
    env: NotRequired[dict[str, str]]
    """
    Of code; values may hold ${NAME}
    """
    ephemeral: NotRequired[list[str]]
    """
    Arguments that a callback is not sent
    """
    headers: NotRequired[dict[str, str]]
    """
    Of a callback; values may hold ${NAME}
    """
    kind: Literal["callback", "code", "client"]
    name: str
    read_only: NotRequired[bool]
    ref: NotRequired[str]
    """
    What a callback calls the tool; by default its name
    """
    runtime: NotRequired[Literal["python", "node"]]
    schema: NotRequired[Any]
    """
    JSON Schema of the arguments; by default any object
    """
    timeout_ms: NotRequired[int]
    url: NotRequired[str]
    """
    Of a callback
    """


class KitTrace(TypedDict):
    no_content: NotRequired[bool]
    """
    Spans have no prompts, replies, arguments or results
    """
    own_collector: NotRequired[bool]
    """
    Spans never go to the server's collector
    """


class ModelSwitchedEvent(TypedDict):
    error: str
    model: str
    seq: int
    session: str
    time: str
    type: Literal["model.switched"]


class Part(TypedDict):
    call: NotRequired[str]
    given: NotRequired[str]
    input: NotRequired[Any]
    kind: str
    opaque: NotRequired[str]
    signature: NotRequired[str]
    text: NotRequired[str]
    tool: NotRequired[str]


class ReasoningDroppedEvent(TypedDict):
    reason: str
    seq: int
    session: str
    time: str
    type: Literal["context.reasoning_dropped"]


class Receipt(TypedDict):
    grants: NotRequired[list[Grant]]
    live: bool
    """
    It carries on by itself
    """
    pending: int
    """
    Approvals that still wait
    """
    queued: int
    session: str
    """
    The one to follow, which for a subagent is the session that it works for
    """


class Redo(TypedDict):
    dry_run: NotRequired[bool]


class Result(TypedDict):
    call: str
    documents: NotRequired[list[Document]]
    failed: NotRequired[bool]
    images: NotRequired[list[Image]]
    output: str
    tool: str


class Resumed(TypedDict):
    after: int
    """
    The seq to follow it from
    """
    running: bool
    session: str


class Root(TypedDict):
    dir: str


class RootPage(TypedDict):
    items: list[Root]
    next: NotRequired[str]
    """
    If there may be more, what to send as after
    """


class SandboxClosedEvent(TypedDict):
    id: str
    note: NotRequired[str]
    sandbox: str
    seq: int
    session: str
    time: str
    type: Literal["sandbox.closed"]


class SandboxDivergedEvent(TypedDict):
    large: NotRequired[list[str]]
    note: str
    refused: NotRequired[list[str]]
    seq: int
    session: str
    time: str
    type: Literal["sandbox.diverged"]


class SandboxOpenedEvent(TypedDict):
    id: str
    sandbox: str
    seq: int
    session: str
    time: str
    type: Literal["sandbox.opened"]


class SeenFile(TypedDict):
    path: str
    seen: str


class SessionSettings(TypedDict):
    agent: NotRequired[str]
    allow: NotRequired[list[str]]
    approval_timeout_ms: NotRequired[int]
    approve: str
    ask: NotRequired[list[str]]
    ask_user: NotRequired[bool]
    base_url: NotRequired[str]
    context_window: NotRequired[int]
    deny: NotRequired[list[str]]
    dir: str
    fallback: NotRequired[list[str]]
    kit: NotRequired[Any]
    llama_args: NotRequired[list[str]]
    max_cost: NotRequired[float]
    max_output_tokens: NotRequired[int]
    max_steps: NotRequired[int]
    max_tokens: NotRequired[int]
    model: str
    no_checkpoints: NotRequired[bool]
    no_compaction: NotRequired[bool]
    output_schema: NotRequired[str]
    parent: NotRequired[str]
    sandbox: str
    served: NotRequired[str]
    skills: NotRequired[list[str]]
    thinking: NotRequired[str]
    timeout_ms: NotRequired[int]
    tool_calls: NotRequired[str]


class SignIn(TypedDict):
    csrf: str
    """
    To send as the header Belay-CSRF with every request
    """
    expires: str


class StampedFile(TypedDict):
    path: str
    stamp: NotRequired[str]


class StepNudgedEvent(TypedDict):
    note: str
    seq: int
    session: str
    time: str
    type: Literal["step.nudged"]


StepRetriedEvent = TypedDict(
    "StepRetriedEvent",
    {
        "attempt": int,
        "class": str,
        "error": str,
        "seq": int,
        "session": str,
        "time": str,
        "type": Literal["step.retried"],
        "wait_ms": int,
    },
)


class Summary(TypedDict):
    cost: float | None
    created: str
    dir: str
    id: str
    model: str
    parent: NotRequired[str]
    served: NotRequired[str]
    status: str
    task: NotRequired[bool]
    title: str
    tokens: int
    updated: str


class SummaryPage(TypedDict):
    items: list[Summary]
    next: NotRequired[str]
    """
    If there may be more, what to send as after
    """


class Survey(TypedDict):
    branch: NotRequired[str]
    date: str
    files: NotRequired[list[StampedFile]]
    folder: str
    head: NotRequired[str]
    limits: str
    time: str
    uncommitted: NotRequired[str]


class Tier(TypedDict):
    above: int
    cache_read: NotRequired[float]
    cache_write: NotRequired[float]
    input: NotRequired[float]
    output: NotRequired[float]


class Tool(TypedDict):
    description: str
    name: str
    schema: Any
    """
    JSON Schema of the arguments
    """


class ToolPage(TypedDict):
    items: list[Tool]
    next: NotRequired[str]
    """
    If there may be more, what to send as after
    """


class ToolsLoadedEvent(TypedDict):
    seq: int
    session: str
    time: str
    tools: list[str] | None
    type: Literal["tools.loaded"]


class ToolsNotedEvent(TypedDict):
    note: str
    seq: int
    server: str
    session: str
    time: str
    type: Literal["tools.noted"]


class TurnParkedEvent(TypedDict):
    approvals: list[str] | None
    note: NotRequired[str]
    secrets: NotRequired[list[str]]
    seq: int
    session: str
    suspended: NotRequired[bool]
    time: str
    type: Literal["turn.parked"]


class TurnResumedEvent(TypedDict):
    crashed: bool
    note: NotRequired[str]
    seq: int
    session: str
    time: str
    type: Literal["turn.resumed"]


class TurnStartedEvent(TypedDict):
    commit: NotRequired[str]
    folder: NotRequired[str]
    images: NotRequired[list[Image]]
    input: NotRequired[int]
    key: NotRequired[str]
    prompt: str
    seq: int
    session: str
    time: str
    traceparent: NotRequired[str]
    turn: int
    type: Literal["turn.started"]


class Undo(TypedDict):
    conversation: NotRequired[bool]
    dry_run: NotRequired[bool]
    files: NotRequired[bool]
    """
    The default, unless conversation is set
    """
    to: NotRequired[str]
    """
    A turn's number or a checkpoint's label; by default before the last turn that changed files
    """
    uncertain: NotRequired[bool]
    """
    Also revert the changes that may not be the agent's
    """
    yes: NotRequired[bool]
    """
    Confirm the changes that a scan inferred. Without it, an undo of any does nothing, and is unconfirmed
    """


class UndoFinishedEvent(TypedDict):
    conflicts: NotRequired[list[str]]
    note: NotRequired[str]
    reversed: NotRequired[bool]
    seq: int
    session: str
    time: str
    tree: NotRequired[str]
    type: Literal["undo.finished"]


UndoStartedEvent = TypedDict(
    "UndoStartedEvent",
    {
        "after": int,
        "changes": NotRequired[str],
        "conflicts": NotRequired[list[str]],
        "conversation": bool,
        "doubtful": NotRequired[bool],
        "files": bool,
        "from": NotRequired[str],
        "lost": NotRequired[list[str]],
        "redo": NotRequired[int],
        "seq": int,
        "session": str,
        "time": str,
        "to": NotRequired[str],
        "type": Literal["undo.started"],
        "uncertain": NotRequired[bool],
    },
)


class Undone(TypedDict):
    conversation: bool
    files: list[File]
    recovered: bool
    redo: bool
    turn: int
    unconfirmed: NotRequired[bool]
    warnings: list[str]


class Upload(TypedDict):
    data: str


class Usage(TypedDict):
    cache_read: int
    cache_write: int
    cache_write_1h: NotRequired[int]
    cost: float | None
    cost_estimated: NotRequired[bool]
    input: int
    output: int


UsageRecordedEvent = TypedDict(
    "UsageRecordedEvent",
    {
        "call": NotRequired[str],
        "for": str,
        "guessed": NotRequired[bool],
        "model": NotRequired[str],
        "seq": int,
        "session": str,
        "steps": NotRequired[int],
        "time": str,
        "type": Literal["usage.recorded"],
        "usage": Usage,
    },
)


class WarnedEvent(TypedDict):
    message: str
    seq: int
    session: str
    time: str
    topic: str
    type: Literal["warning"]


class WorkspaceMovedEvent(TypedDict):
    dir: str
    seq: int
    session: str
    time: str
    type: Literal["workspace.moved"]


WorkspacePlacedEvent = TypedDict(
    "WorkspacePlacedEvent",
    {
        "conflicts": NotRequired[list[str]],
        "dir": str,
        "from": NotRequired[str],
        "home": str,
        "missing": NotRequired[list[str]],
        "note": NotRequired[str],
        "seq": int,
        "session": str,
        "time": str,
        "type": Literal["workspace.placed"],
        "visit": NotRequired[bool],
    },
)


class WorkspaceScannedEvent(TypedDict):
    left_out: NotRequired[list[str]]
    seq: int
    session: str
    time: str
    tree: NotRequired[str]
    type: Literal["workspace.scanned"]
    unsettled: NotRequired[bool]


class WorkspaceSurveyedEvent(TypedDict):
    briefing: str
    note: NotRequired[str]
    seq: int
    session: str
    survey: Survey
    time: str
    type: Literal["workspace.surveyed"]


class ApprovalPage(TypedDict):
    items: list[ApprovalRequestedEvent]
    next: NotRequired[str]
    """
    If there may be more, what to send as after
    """


class CallFinishedEvent(TypedDict):
    background: NotRequired[bool]
    call: str
    diff: NotRequired[str]
    documents: NotRequired[list[Document]]
    files: NotRequired[list[SeenFile]]
    images: NotRequired[list[Image]]
    output: str
    path: NotRequired[str]
    seen: NotRequired[str]
    seq: int
    session: str
    status: str
    time: str
    tool: str
    type: Literal["call.finished"]


class ContextCompactedEvent(TypedDict):
    clip: NotRequired[int]
    first_kept: int
    reason: str
    seq: int
    session: str
    summary: str
    time: str
    tokens_after: int
    tokens_before: int
    type: Literal["context.compacted"]
    usage: Usage


class Diff(TypedDict):
    notes: NotRequired[list[File]]
    """
    What the patch leaves out, or mixes in
    """
    patch: str
    """
    For git apply; empty if it is in patch_base64
    """
    patch_base64: NotRequired[str]
    """
    The patch, if it is not UTF-8
    """


class ImportedEvent(TypedDict):
    asked: NotRequired[Any]
    note: str
    seq: int
    session: str
    settings: SessionSettings
    time: str
    type: Literal["session.imported"]


class KitPermissions(TypedDict):
    default: NotRequired[Literal["allow", "ask", "deny", "allow_reads"]]
    no_asking: NotRequired[bool]
    """
    Deny whatever would ask, by the server's policy too
    """
    rules: NotRequired[list[KitRule]]
    servers: NotRequired[dict[str, str]]
    """
    allow, ask or deny, by MCP server
    """
    tools: NotRequired[dict[str, str]]
    """
    allow, ask or deny, by tool
    """


class Message(TypedDict):
    images: NotRequired[list[Image]]
    model: NotRequired[str]
    parts: NotRequired[list[Part]]
    results: NotRequired[list[Result]]
    role: str


class Model(TypedDict):
    cache_read: NotRequired[float]
    cache_write: NotRequired[float]
    context_window: NotRequired[int]
    free: NotRequired[bool]
    input: NotRequired[float]
    model: str
    output: NotRequired[float]
    tiers: NotRequired[list[Tier]]
    """
    The prices of longer prompts
    """


class ModelPage(TypedDict):
    items: list[Model]
    next: NotRequired[str]
    """
    If there may be more, what to send as after
    """


class SessionUsage(TypedDict):
    total: Usage
    turns: list[Usage]


class Spending(TypedDict):
    model: str
    time: str
    usage: Usage


class SpendingPage(TypedDict):
    items: list[Spending]
    next: NotRequired[str]
    """
    If there may be more, what to send as after
    """


class StepFinishedEvent(TypedDict):
    continues: NotRequired[bool]
    duration_ms: int
    masked: NotRequired[list[str]]
    model: str
    parts: list[Part] | None
    seq: int
    session: str
    step: int
    stop: str
    time: str
    type: Literal["step.finished"]
    usage: Usage


class TurnFinished(TypedDict):
    error: NotRequired[str]
    note: NotRequired[str]
    outcome: str
    output: str
    reason: str
    session_usage: Usage
    turn: int
    usage: Usage


class TurnFinishedEvent(TypedDict):
    error: NotRequired[str]
    note: NotRequired[str]
    outcome: str
    output: str
    reason: str
    seq: int
    session: str
    session_usage: Usage
    time: str
    turn: int
    type: Literal["turn.finished"]
    usage: Usage


class ContextRestoredEvent(TypedDict):
    keep: int
    messages: NotRequired[list[Message]]
    notes: NotRequired[list[str]]
    origins: NotRequired[list[int]]
    plan: NotRequired[str]
    seq: int
    session: str
    time: str
    type: Literal["context.restored"]


Event: TypeAlias = (
    AgentPromptedEvent
    | AnswerRejectedEvent
    | ApprovalRequestedEvent
    | ApprovalResolvedEvent
    | BackgroundEndedEvent
    | CallFinishedEvent
    | CallStartedEvent
    | CancelRequestedEvent
    | CheckpointSkippedEvent
    | CheckpointTakenEvent
    | CompactionRequestedEvent
    | ContextCompactedEvent
    | DocumentsDroppedEvent
    | ImagesDroppedEvent
    | ReasoningDroppedEvent
    | ContextRestoredEvent
    | FilesChangedEvent
    | GrantRevokedEvent
    | HookFinishedEvent
    | InputDeliveredEvent
    | InputDroppedEvent
    | InputQueuedEvent
    | InstructionsLoadedEvent
    | ModelSwitchedEvent
    | SandboxClosedEvent
    | SandboxDivergedEvent
    | SandboxOpenedEvent
    | ConfiguredEvent
    | ForkedEvent
    | ImportedEvent
    | StepFinishedEvent
    | StepNudgedEvent
    | StepRetriedEvent
    | ToolsLoadedEvent
    | ToolsNotedEvent
    | TurnFinishedEvent
    | TurnParkedEvent
    | TurnResumedEvent
    | TurnStartedEvent
    | UndoFinishedEvent
    | UndoStartedEvent
    | UsageRecordedEvent
    | WarnedEvent
    | WorkspaceMovedEvent
    | WorkspacePlacedEvent
    | WorkspaceScannedEvent
    | WorkspaceSurveyedEvent
)


class EventPage(TypedDict):
    items: list[Event]
    next: NotRequired[str]
    """
    If there may be more, what to send as after
    """


class Kit(TypedDict):
    agent_files: NotRequired[dict[str, str]]
    """
    By path: all that is in the home of an external agent
    """
    builtins: NotRequired[list[str]]
    """
    The only built-in tools to offer; by default all
    """
    context: NotRequired[Any]
    """
    An object whose values tools bind to their arguments
    """
    endpoint: NotRequired[KitEndpoint]
    instructions: NotRequired[str]
    """
    Added to the system prompt, as an AGENTS.md would be
    """
    mcp_servers: NotRequired[dict[str, Any]]
    """
    As in mcpServers, with ${NAME} for a secret. Commands run in the sandbox
    """
    permissions: NotRequired[KitPermissions]
    secrets: NotRequired[list[str]]
    """
    The names of the secrets without which no turn runs
    """
    skills: NotRequired[list[KitSkill]]
    system: NotRequired[str]
    """
    In place of belay's own part of the system prompt
    """
    tools: NotRequired[list[KitTool]]
    trace: NotRequired[KitTrace]


class Secrets(TypedDict):
    kit: NotRequired[Kit]
    """
    The kit as it was first sent. Only the key, headers and variables that are written out in it are taken
    """
    secrets: NotRequired[dict[str, str]]


class Session(TypedDict):
    approvals: NotRequired[list[ApprovalRequested]]
    """
    What it and its subagents wait for
    """
    cost: float | None
    created: str
    dir: str
    id: str
    missing_secrets: NotRequired[list[str]]
    """
    What must be sent again before a turn can run
    """
    model: str
    parent: NotRequired[str]
    queued: int
    """
    Inputs that have yet to reach the model
    """
    result: NotRequired[TurnFinished]
    """
    Of its latest turn, if that has ended
    """
    seq: int
    """
    Of its last event
    """
    served: NotRequired[str]
    settings: SessionSettings
    status: str
    task: NotRequired[bool]
    title: str
    tokens: int
    turn: int
    """
    The number of its latest turn
    """
    updated: str


class Settings(TypedDict):
    agent: NotRequired[str]
    """
    The external agent that runs the turns: claude, codex, gemini, opencode, pi, one in config.toml, or native
    """
    approval_timeout_ms: NotRequired[int]
    """
    How long an approval may wait before its call is denied. The server's own setting holds where it is stricter
    """
    approve: NotRequired[str]
    """
    What needs approval: ask, auto, all or none. The server's own setting holds where it is stricter
    """
    ask: NotRequired[list[str]]
    """
    Rules for what needs approval. The server's own setting holds where it is stricter
    """
    ask_user: NotRequired[bool]
    """
    Let the agent ask questions, which wait as approvals do
    """
    base_url: NotRequired[str]
    """
    The URL of the provider's API. A URL from a request never gets the server's key: give one in kit.endpoint
    """
    context_window: NotRequired[int]
    """
    The model's context window, in tokens
    """
    deny: NotRequired[list[str]]
    """
    Rules for what is denied. The server's own setting holds where it is stricter
    """
    dir: NotRequired[str]
    """
    The workspace. On a server it must be under one of the roots
    """
    fallback: NotRequired[list[str]]
    """
    The models that take over, in order, on an outage or with no quota left
    """
    kit: NotRequired[Kit]
    """
    The session's own instructions, tools, MCP servers, skills and key, in place of those it had
    """
    max_cost: NotRequired[float]
    """
    End the turn once it has cost this many US dollars. The server's own setting holds where it is stricter
    """
    max_output_tokens: NotRequired[int]
    """
    The most tokens in each reply
    """
    max_steps: NotRequired[int]
    """
    The most steps in a turn. The server's own setting holds where it is stricter
    """
    max_tokens: NotRequired[int]
    """
    The most tokens that a turn may use, in and out. The server's own setting holds where it is stricter
    """
    model: NotRequired[str]
    """
    The model, as PROVIDER/ID
    """
    no_compaction: NotRequired[bool]
    """
    Fail when the context window is full, and do not summarise
    """
    output_schema: NotRequired[Any]
    """
    A JSON Schema for the answer: of one turn if given with its prompt, and of every turn if a request gives it at creation
    """
    sandbox: NotRequired[str]
    """
    Where commands run: os, none, daytona or one of [sandboxes]. The server's own setting holds where it is stricter
    """
    skills: NotRequired[list[str]]
    """
    The names of skills to load before the model asks
    """
    thinking: NotRequired[str]
    """
    How hard the model reasons: off, low, medium or high
    """
    timeout_ms: NotRequired[int]
    """
    How long a turn may run, from its start or its last resumption. The server's own setting holds where it is stricter
    """
    tool_calls: NotRequired[str]
    """
    How the model calls tools. Text is for a model that has no tool calls of its own
    """


Update: TypeAlias = (
    AgentPromptedEvent
    | AnswerRejectedEvent
    | ApprovalRequestedEvent
    | ApprovalResolvedEvent
    | BackgroundEndedEvent
    | CallFinishedEvent
    | CallStartedEvent
    | CancelRequestedEvent
    | CheckpointSkippedEvent
    | CheckpointTakenEvent
    | CompactionRequestedEvent
    | ContextCompactedEvent
    | DocumentsDroppedEvent
    | ImagesDroppedEvent
    | ReasoningDroppedEvent
    | ContextRestoredEvent
    | FilesChangedEvent
    | GrantRevokedEvent
    | HookFinishedEvent
    | InputDeliveredEvent
    | InputDroppedEvent
    | InputQueuedEvent
    | InstructionsLoadedEvent
    | ModelSwitchedEvent
    | SandboxClosedEvent
    | SandboxDivergedEvent
    | SandboxOpenedEvent
    | ConfiguredEvent
    | ForkedEvent
    | ImportedEvent
    | StepFinishedEvent
    | StepNudgedEvent
    | StepRetriedEvent
    | ToolsLoadedEvent
    | ToolsNotedEvent
    | TurnFinishedEvent
    | TurnParkedEvent
    | TurnResumedEvent
    | TurnStartedEvent
    | UndoFinishedEvent
    | UndoStartedEvent
    | UsageRecordedEvent
    | WarnedEvent
    | WorkspaceMovedEvent
    | WorkspacePlacedEvent
    | WorkspaceScannedEvent
    | WorkspaceSurveyedEvent
    | Delta
)
"""
The data of a message in a stream. An event's id is its seq, and a delta has none.
"""


class Webhook(TypedDict):
    data: Event
    timestamp: str
    type: Literal["approval.requested", "turn.finished"]


class Create(TypedDict):
    agent: NotRequired[str]
    """
    The external agent that runs the turns: claude, codex, gemini, opencode, pi, one in config.toml, or native
    """
    approval_timeout_ms: NotRequired[int]
    """
    How long an approval may wait before its call is denied. The server's own setting holds where it is stricter
    """
    approve: NotRequired[str]
    """
    What needs approval: ask, auto, all or none. The server's own setting holds where it is stricter
    """
    ask: NotRequired[list[str]]
    """
    Rules for what needs approval. The server's own setting holds where it is stricter
    """
    ask_user: NotRequired[bool]
    """
    Let the agent ask questions, which wait as approvals do
    """
    base_url: NotRequired[str]
    """
    The URL of the provider's API. A URL from a request never gets the server's key: give one in kit.endpoint
    """
    context_window: NotRequired[int]
    """
    The model's context window, in tokens
    """
    deny: NotRequired[list[str]]
    """
    Rules for what is denied. The server's own setting holds where it is stricter
    """
    dir: NotRequired[str]
    """
    The workspace. On a server it must be under one of the roots
    """
    fallback: NotRequired[list[str]]
    """
    The models that take over, in order, on an outage or with no quota left
    """
    id: NotRequired[str]
    """
    Up to 128 letters, digits and ._:-; by default made up
    """
    kit: NotRequired[Kit]
    """
    The session's own instructions, tools, MCP servers, skills and key, in place of those it had
    """
    max_cost: NotRequired[float]
    """
    End the turn once it has cost this many US dollars. The server's own setting holds where it is stricter
    """
    max_output_tokens: NotRequired[int]
    """
    The most tokens in each reply
    """
    max_steps: NotRequired[int]
    """
    The most steps in a turn. The server's own setting holds where it is stricter
    """
    max_tokens: NotRequired[int]
    """
    The most tokens that a turn may use, in and out. The server's own setting holds where it is stricter
    """
    model: NotRequired[str]
    """
    The model, as PROVIDER/ID
    """
    no_compaction: NotRequired[bool]
    """
    Fail when the context window is full, and do not summarise
    """
    output_schema: NotRequired[Any]
    """
    A JSON Schema for the answer: of one turn if given with its prompt, and of every turn if a request gives it at creation
    """
    sandbox: NotRequired[str]
    """
    Where commands run: os, none, daytona or one of [sandboxes]. The server's own setting holds where it is stricter
    """
    secrets: NotRequired[dict[str, str]]
    """
    Values for ${NAME} in the kit, kept only in memory
    """
    skills: NotRequired[list[str]]
    """
    The names of skills to load before the model asks
    """
    thinking: NotRequired[str]
    """
    How hard the model reasons: off, low, medium or high
    """
    timeout_ms: NotRequired[int]
    """
    How long a turn may run, from its start or its last resumption. The server's own setting holds where it is stricter
    """
    tool_calls: NotRequired[str]
    """
    How the model calls tools. Text is for a model that has no tool calls of its own
    """


class Prompt(TypedDict):
    delivery: NotRequired[Literal["next_turn", "next_step", "now", "reject"]]
    """
    If a turn is open: queue (next_turn, the default), steer it (next_step), abort its step to steer it (now), or answer 409 (reject)
    """
    images: NotRequired[list[Upload]]
    secrets: NotRequired[dict[str, str]]
    """
    Added to those that the server holds for the session
    """
    settings: NotRequired[Settings]
    """
    Changes the session's. A prompt that has any is never queued
    """
    text: str
