// Generated from docs/openapi.json by clients/generate. Do not edit.

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        Accepted: {
            /** @description Its turn.started will have seq as input, or an input.delivered or input.dropped among inputs */
            queued: boolean;
            /** @description The Idempotency-Key was known, and this tells of the first prompt that had it */
            repeated: boolean;
            /**
             * Format: int64
             * @description Of the prompt's turn.started or, if it was queued, its input.queued
             */
            seq: number;
            session: string;
            /**
             * Format: int64
             * @description The turn that it has become, if it has yet
             */
            turn?: number;
        };
        AgentPromptedEvent: {
            agent: string;
            agent_session: string;
            fresh?: boolean;
            model?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "agent.prompted";
        };
        Answer: {
            /** @description Who answers, for the log */
            by?: string;
            /**
             * @description Needed unless there is a result
             * @enum {string}
             */
            decision?: "allow" | "allow_session" | "deny";
            /** @description What the model reads after a denial, such as a client tool's error */
            reason?: string;
            /** @description The answer to a question, or a client tool's result: text, or any other JSON */
            result?: unknown;
        };
        AnswerRejectedEvent: {
            error: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "answer.rejected";
        };
        ApprovalPage: {
            items: components["schemas"]["ApprovalRequestedEvent"][];
            /** @description If there may be more, what to send as after */
            next?: string;
        };
        ApprovalRequested: {
            approval: string;
            basis?: string;
            call: string;
            /** Format: date-time */
            deadline?: string;
            grants?: string[];
            input: unknown;
            kind?: string;
            preview: string;
            reason: string;
            tool: string;
        };
        ApprovalRequestedEvent: {
            approval: string;
            basis?: string;
            call: string;
            /** Format: date-time */
            deadline?: string;
            grants?: string[];
            input: unknown;
            kind?: string;
            preview: string;
            reason: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            tool: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "approval.requested";
        };
        ApprovalResolvedEvent: {
            approval: string;
            by: string;
            call: string;
            decision: string;
            reason?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "approval.resolved";
        };
        BackgroundEndedEvent: {
            note: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "background.ended";
        };
        CallFinishedEvent: {
            background?: boolean;
            call: string;
            diff?: string;
            documents?: components["schemas"]["Document"][];
            files?: components["schemas"]["SeenFile"][];
            images?: components["schemas"]["Image"][];
            output: string;
            path?: string;
            seen?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            status: string;
            /** Format: date-time */
            time: string;
            tool: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "call.finished";
        };
        CallStartedEvent: {
            approval?: string;
            call: string;
            child?: string;
            input: unknown;
            observed?: boolean;
            read_only: boolean;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            tool: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "call.started";
        };
        CancelRequestedEvent: {
            by: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "cancel.requested";
        };
        ChangedPath: {
            call?: string;
            path: string;
        };
        Checkpoint: {
            label: string;
        };
        CheckpointSkippedEvent: {
            reason: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "checkpoint.skipped";
        };
        CheckpointTakenEvent: {
            by: string;
            call?: string;
            label?: string;
            missed?: string[];
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            tree: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "checkpoint.taken";
            unsettled?: boolean;
        };
        CompactionRequestedEvent: {
            by: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "compaction.requested";
        };
        ConfiguredEvent: {
            agent?: string;
            allow?: string[];
            /** Format: int64 */
            approval_timeout_ms?: number;
            approve: string;
            ask?: string[];
            ask_user?: boolean;
            asked?: unknown;
            base_url?: string;
            /** Format: int64 */
            context_window?: number;
            deny?: string[];
            dir: string;
            fallback?: string[];
            kit?: unknown;
            llama_args?: string[];
            /** Format: double */
            max_cost?: number;
            /** Format: int64 */
            max_output_tokens?: number;
            /** Format: int64 */
            max_steps?: number;
            /** Format: int64 */
            max_tokens?: number;
            model: string;
            no_checkpoints?: boolean;
            no_compaction?: boolean;
            output_schema?: string;
            parent?: string;
            sandbox: string;
            /** Format: int64 */
            seq: number;
            served?: string;
            session: string;
            skills?: string[];
            thinking?: string;
            /** Format: date-time */
            time: string;
            /** Format: int64 */
            timeout_ms?: number;
            tool_calls?: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "session.configured";
        };
        ContextCompactedEvent: {
            /** Format: int64 */
            clip?: number;
            /** Format: int64 */
            first_kept: number;
            reason: string;
            /** Format: int64 */
            seq: number;
            session: string;
            summary: string;
            /** Format: date-time */
            time: string;
            /** Format: int64 */
            tokens_after: number;
            /** Format: int64 */
            tokens_before: number;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "context.compacted";
            usage: components["schemas"]["Usage"];
        };
        ContextRestoredEvent: {
            /** Format: int64 */
            keep: number;
            messages?: components["schemas"]["Message"][];
            notes?: string[];
            origins?: number[];
            plan?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "context.restored";
        };
        Create: {
            /** @description The external agent that runs the turns: claude, codex, gemini, opencode, pi, one in config.toml, or native */
            agent?: string;
            /**
             * Format: int64
             * @description How long an approval may wait before its call is denied. The server's own setting holds where it is stricter
             */
            approval_timeout_ms?: number;
            /** @description What needs approval: ask, auto, all or none. The server's own setting holds where it is stricter */
            approve?: string;
            /** @description Rules for what needs approval. The server's own setting holds where it is stricter */
            ask?: string[];
            /** @description Let the agent ask questions, which wait as approvals do */
            ask_user?: boolean;
            /** @description The URL of the provider's API. A URL from a request never gets the server's key: give one in kit.endpoint */
            base_url?: string;
            /**
             * Format: int64
             * @description The model's context window, in tokens
             */
            context_window?: number;
            /** @description Rules for what is denied. The server's own setting holds where it is stricter */
            deny?: string[];
            /** @description The workspace. On a server it must be under one of the roots */
            dir?: string;
            /** @description The models that take over, in order, on an outage or with no quota left */
            fallback?: string[];
            /** @description Up to 128 letters, digits and ._:-; by default made up */
            id?: string;
            /** @description The session's own instructions, tools, MCP servers, skills and key, in place of those it had */
            kit?: components["schemas"]["Kit"];
            /**
             * Format: double
             * @description End the turn once it has cost this many US dollars. The server's own setting holds where it is stricter
             */
            max_cost?: number;
            /**
             * Format: int64
             * @description The most tokens in each reply
             */
            max_output_tokens?: number;
            /**
             * Format: int64
             * @description The most steps in a turn. The server's own setting holds where it is stricter
             */
            max_steps?: number;
            /**
             * Format: int64
             * @description The most tokens that a turn may use, in and out. The server's own setting holds where it is stricter
             */
            max_tokens?: number;
            /** @description The model, as PROVIDER/ID */
            model?: string;
            /** @description Fail when the context window is full, and do not summarise */
            no_compaction?: boolean;
            /** @description A JSON Schema for the answer: of one turn if given with its prompt, and of every turn if a request gives it at creation */
            output_schema?: unknown;
            /** @description Where commands run: os, none, daytona or one of [sandboxes]. The server's own setting holds where it is stricter */
            sandbox?: string;
            /** @description Values for ${NAME} in the kit, kept only in memory */
            secrets?: {
                [key: string]: string;
            };
            /** @description The names of skills to load before the model asks */
            skills?: string[];
            /** @description How hard the model reasons: off, low, medium or high */
            thinking?: string;
            /**
             * Format: int64
             * @description How long a turn may run, from its start or its last resumption. The server's own setting holds where it is stricter
             */
            timeout_ms?: number;
            /** @description How the model calls tools. Text is for a model that has no tool calls of its own */
            tool_calls?: string;
        };
        Delta: {
            call?: string;
            /** Format: int64 */
            done?: number;
            kind: string;
            /** Format: int64 */
            part: number;
            phase: string;
            session: string;
            text?: string;
            tool?: string;
            /** Format: int64 */
            total?: number;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "delta";
        };
        Diff: {
            /** @description What the patch leaves out, or mixes in */
            notes?: components["schemas"]["File"][];
            /** @description For git apply; empty if it is in patch_base64 */
            patch: string;
            /** @description The patch, if it is not UTF-8 */
            patch_base64?: string;
        };
        Document: {
            hash: string;
            media_type: string;
            /** Format: int64 */
            pages?: number;
        };
        DocumentsDroppedEvent: {
            note: string;
            reason: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "context.documents_dropped";
        };
        Error: {
            /** @description What a parked turn waits for */
            approvals?: components["schemas"]["ApprovalRequested"][];
            /** @description For programs: such as invalid, not_found, busy, parked or answered */
            code: string;
            /** @description For people */
            detail: string;
            /** Format: int64 */
            status: number;
        };
        Event: components["schemas"]["AgentPromptedEvent"] | components["schemas"]["AnswerRejectedEvent"] | components["schemas"]["ApprovalRequestedEvent"] | components["schemas"]["ApprovalResolvedEvent"] | components["schemas"]["BackgroundEndedEvent"] | components["schemas"]["CallFinishedEvent"] | components["schemas"]["CallStartedEvent"] | components["schemas"]["CancelRequestedEvent"] | components["schemas"]["CheckpointSkippedEvent"] | components["schemas"]["CheckpointTakenEvent"] | components["schemas"]["CompactionRequestedEvent"] | components["schemas"]["ContextCompactedEvent"] | components["schemas"]["DocumentsDroppedEvent"] | components["schemas"]["ImagesDroppedEvent"] | components["schemas"]["ReasoningDroppedEvent"] | components["schemas"]["ContextRestoredEvent"] | components["schemas"]["FilesChangedEvent"] | components["schemas"]["GrantRevokedEvent"] | components["schemas"]["HookFinishedEvent"] | components["schemas"]["InputDeliveredEvent"] | components["schemas"]["InputDroppedEvent"] | components["schemas"]["InputQueuedEvent"] | components["schemas"]["InstructionsLoadedEvent"] | components["schemas"]["ModelSwitchedEvent"] | components["schemas"]["SandboxClosedEvent"] | components["schemas"]["SandboxDivergedEvent"] | components["schemas"]["SandboxOpenedEvent"] | components["schemas"]["ConfiguredEvent"] | components["schemas"]["ForkedEvent"] | components["schemas"]["ImportedEvent"] | components["schemas"]["StepFinishedEvent"] | components["schemas"]["StepNudgedEvent"] | components["schemas"]["StepRetriedEvent"] | components["schemas"]["ToolsLoadedEvent"] | components["schemas"]["ToolsNotedEvent"] | components["schemas"]["TurnFinishedEvent"] | components["schemas"]["TurnParkedEvent"] | components["schemas"]["TurnResumedEvent"] | components["schemas"]["TurnStartedEvent"] | components["schemas"]["UndoFinishedEvent"] | components["schemas"]["UndoStartedEvent"] | components["schemas"]["UsageRecordedEvent"] | components["schemas"]["WarnedEvent"] | components["schemas"]["WorkspaceMovedEvent"] | components["schemas"]["WorkspacePlacedEvent"] | components["schemas"]["WorkspaceScannedEvent"] | components["schemas"]["WorkspaceSurveyedEvent"];
        EventPage: {
            items: components["schemas"]["Event"][];
            /** @description If there may be more, what to send as after */
            next?: string;
        };
        File: {
            action: string;
            inferred?: boolean;
            path: string;
            reason?: string;
        };
        FilesChangedEvent: {
            by: string;
            changes: string;
            /** Format: int64 */
            count: number;
            inferred?: boolean;
            journal?: string;
            paths?: components["schemas"]["ChangedPath"][];
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: int64 */
            since: number;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "files.changed";
        };
        Fork: {
            /** @description A new or empty folder under a root, which gets a copy of the workspace; by default the two share one */
            dir?: string;
            id?: string;
            /**
             * Format: int64
             * @description The last that it shares; by default the last that has ended
             */
            turn?: number;
        };
        Forked: {
            id: string;
            /** @description What the copy of the workspace lacks */
            lacking?: string[];
        };
        ForkedEvent: {
            dir: string;
            from: string;
            git?: string;
            note?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /** Format: int64 */
            turn: number;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "session.forked";
        };
        Grant: {
            approval: string;
            by: string;
            covers: string[];
        };
        GrantPage: {
            items: components["schemas"]["Grant"][];
            /** @description If there may be more, what to send as after */
            next?: string;
        };
        GrantRevokedEvent: {
            approval: string;
            by: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "grant.revoked";
        };
        HookFinishedEvent: {
            allow?: boolean;
            approval?: string;
            block?: string;
            call?: string;
            context?: string;
            error?: string;
            hook: string;
            input?: unknown;
            masked?: boolean;
            on: string;
            output?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "hook.finished";
        };
        Image: {
            hash: string;
            media_type: string;
        };
        ImagesDroppedEvent: {
            reason: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "context.images_dropped";
        };
        Imported: {
            approvals: components["schemas"]["ApprovalRequested"][];
            files: components["schemas"]["File"][];
            model: string;
            open: boolean;
            session: string;
        };
        ImportedEvent: {
            asked?: unknown;
            note: string;
            /** Format: int64 */
            seq: number;
            session: string;
            settings: components["schemas"]["SessionSettings"];
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "session.imported";
        };
        InputDeliveredEvent: {
            images?: components["schemas"]["Image"][];
            inputs: number[] | null;
            /** Format: int64 */
            seq: number;
            session: string;
            text: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "input.delivered";
        };
        InputDroppedEvent: {
            by: string;
            inputs: number[] | null;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "input.dropped";
        };
        InputQueuedEvent: {
            asked?: unknown;
            delivery: string;
            images?: components["schemas"]["Image"][];
            key?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            text: string;
            /** Format: date-time */
            time: string;
            traceparent?: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "input.queued";
        };
        InstructionsLoadedEvent: {
            /** Format: int64 */
            seq: number;
            session: string;
            text: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "instructions.loaded";
            warnings?: string[];
        };
        Kit: {
            /** @description By path: all that is in the home of an external agent */
            agent_files?: {
                [key: string]: string;
            };
            /** @description The only built-in tools to offer; by default all */
            builtins?: string[];
            /** @description An object whose values tools bind to their arguments */
            context?: unknown;
            endpoint?: components["schemas"]["KitEndpoint"];
            /** @description Added to the system prompt, as an AGENTS.md would be */
            instructions?: string;
            /** @description As in mcpServers, with ${NAME} for a secret. Commands run in the sandbox */
            mcp_servers?: {
                [key: string]: unknown;
            };
            permissions?: components["schemas"]["KitPermissions"];
            /** @description The names of the secrets without which no turn runs */
            secrets?: string[];
            skills?: components["schemas"]["KitSkill"][];
            /** @description In place of belay's own part of the system prompt */
            system?: string;
            tools?: components["schemas"]["KitTool"][];
            trace?: components["schemas"]["KitTrace"];
        };
        KitDirect: {
            /** @description The dotted path of the arguments in the body; by default its top */
            args_into?: string;
            /** @description An object that is laid over the arguments */
            body?: unknown;
            /** @description Bindings, by paths in the body */
            context?: {
                [key: string]: string;
            };
            /** @enum {string} */
            method: "GET" | "POST" | "PUT" | "DELETE";
            /** @description {NAME} is filled in from the body, and taken out of it */
            path: string;
        };
        KitEndpoint: {
            foreign?: boolean;
            /** @description Values may hold ${NAME} */
            headers?: {
                [key: string]: string;
            };
            /** @description The provider's key, as ${NAME} */
            key?: string;
            /** @description The only one that gets the key and headers; by default that of the model that the kit came with */
            provider?: string;
        };
        KitFile: {
            content: string;
            executable?: boolean;
            path: string;
        };
        KitPermissions: {
            /** @enum {string} */
            default?: "allow" | "ask" | "deny" | "allow_reads";
            /** @description Deny whatever would ask, by the server's policy too */
            no_asking?: boolean;
            rules?: components["schemas"]["KitRule"][];
            /** @description allow, ask or deny, by MCP server */
            servers?: {
                [key: string]: string;
            };
            /** @description allow, ask or deny, by tool */
            tools?: {
                [key: string]: string;
            };
        };
        KitRule: {
            pattern: string;
            /** @enum {string} */
            permission: "allow" | "ask" | "deny";
        };
        KitSkill: {
            body: string;
            description: string;
            files?: components["schemas"]["KitFile"][];
            /** @description The model cannot load it */
            manual?: boolean;
            name: string;
        };
        KitTool: {
            /** @description From a dotted path in what a callback is sent to $ctx.PATH in the context; they override the model */
            bindings?: {
                [key: string]: string;
            };
            /** @description Defines main */
            code?: string;
            description?: string;
            direct?: components["schemas"]["KitDirect"];
            /** @description Of code; values may hold ${NAME} */
            env?: {
                [key: string]: string;
            };
            /** @description Arguments that a callback is not sent */
            ephemeral?: string[];
            /** @description Of a callback; values may hold ${NAME} */
            headers?: {
                [key: string]: string;
            };
            /** @enum {string} */
            kind: "callback" | "code" | "client";
            name: string;
            read_only?: boolean;
            /** @description What a callback calls the tool; by default its name */
            ref?: string;
            /** @enum {string} */
            runtime?: "python" | "node";
            /** @description JSON Schema of the arguments; by default any object */
            schema?: unknown;
            /** Format: int64 */
            timeout_ms?: number;
            /** @description Of a callback */
            url?: string;
        };
        KitTrace: {
            /** @description Spans have no prompts, replies, arguments or results */
            no_content?: boolean;
            /** @description Spans never go to the server's collector */
            own_collector?: boolean;
        };
        Message: {
            images?: components["schemas"]["Image"][];
            model?: string;
            parts?: components["schemas"]["Part"][];
            results?: components["schemas"]["Result"][];
            role: string;
        };
        Model: {
            /** Format: double */
            cache_read?: number;
            /** Format: double */
            cache_write?: number;
            /** Format: int64 */
            context_window?: number;
            free?: boolean;
            /** Format: double */
            input?: number;
            model: string;
            /** Format: double */
            output?: number;
            /** @description The prices of longer prompts */
            tiers?: components["schemas"]["Tier"][];
        };
        ModelPage: {
            items: components["schemas"]["Model"][];
            /** @description If there may be more, what to send as after */
            next?: string;
        };
        ModelSwitchedEvent: {
            error: string;
            model: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "model.switched";
        };
        Part: {
            call?: string;
            given?: string;
            input?: unknown;
            kind: string;
            opaque?: string;
            signature?: string;
            text?: string;
            tool?: string;
        };
        Prompt: {
            /**
             * @description If a turn is open: queue (next_turn, the default), steer it (next_step), abort its step to steer it (now), or answer 409 (reject)
             * @enum {string}
             */
            delivery?: "next_turn" | "next_step" | "now" | "reject";
            images?: components["schemas"]["Upload"][];
            /** @description Added to those that the server holds for the session */
            secrets?: {
                [key: string]: string;
            };
            /** @description Changes the session's. A prompt that has any is never queued */
            settings?: components["schemas"]["Settings"];
            text: string;
        };
        ReasoningDroppedEvent: {
            reason: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "context.reasoning_dropped";
        };
        Receipt: {
            grants?: components["schemas"]["Grant"][];
            /** @description It carries on by itself */
            live: boolean;
            /**
             * Format: int64
             * @description Approvals that still wait
             */
            pending: number;
            /** Format: int64 */
            queued: number;
            /** @description The one to follow, which for a subagent is the session that it works for */
            session: string;
        };
        Redo: {
            dry_run?: boolean;
        };
        Result: {
            call: string;
            documents?: components["schemas"]["Document"][];
            failed?: boolean;
            images?: components["schemas"]["Image"][];
            output: string;
            tool: string;
        };
        Resumed: {
            /**
             * Format: int64
             * @description The seq to follow it from
             */
            after: number;
            running: boolean;
            session: string;
        };
        Root: {
            dir: string;
        };
        RootPage: {
            items: components["schemas"]["Root"][];
            /** @description If there may be more, what to send as after */
            next?: string;
        };
        SandboxClosedEvent: {
            id: string;
            note?: string;
            sandbox: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "sandbox.closed";
        };
        SandboxDivergedEvent: {
            large?: string[];
            note: string;
            refused?: string[];
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "sandbox.diverged";
        };
        SandboxOpenedEvent: {
            id: string;
            sandbox: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "sandbox.opened";
        };
        Secrets: {
            /** @description The kit as it was first sent. Only the key, headers and variables that are written out in it are taken */
            kit?: components["schemas"]["Kit"];
            secrets?: {
                [key: string]: string;
            };
        };
        SeenFile: {
            path: string;
            seen: string;
        };
        Session: {
            /** @description What it and its subagents wait for */
            approvals?: components["schemas"]["ApprovalRequested"][];
            /** Format: double */
            cost: number | null;
            /** Format: date-time */
            created: string;
            dir: string;
            id: string;
            /** @description What must be sent again before a turn can run */
            missing_secrets?: string[];
            model: string;
            parent?: string;
            /**
             * Format: int64
             * @description Inputs that have yet to reach the model
             */
            queued: number;
            /** @description Of its latest turn, if that has ended */
            result?: components["schemas"]["TurnFinished"];
            /**
             * Format: int64
             * @description Of its last event
             */
            seq: number;
            served?: string;
            settings: components["schemas"]["SessionSettings"];
            status: string;
            task?: boolean;
            title: string;
            /** Format: int64 */
            tokens: number;
            /**
             * Format: int64
             * @description The number of its latest turn
             */
            turn: number;
            /** Format: date-time */
            updated: string;
        };
        SessionSettings: {
            agent?: string;
            allow?: string[];
            /** Format: int64 */
            approval_timeout_ms?: number;
            approve: string;
            ask?: string[];
            ask_user?: boolean;
            base_url?: string;
            /** Format: int64 */
            context_window?: number;
            deny?: string[];
            dir: string;
            fallback?: string[];
            kit?: unknown;
            llama_args?: string[];
            /** Format: double */
            max_cost?: number;
            /** Format: int64 */
            max_output_tokens?: number;
            /** Format: int64 */
            max_steps?: number;
            /** Format: int64 */
            max_tokens?: number;
            model: string;
            no_checkpoints?: boolean;
            no_compaction?: boolean;
            output_schema?: string;
            parent?: string;
            sandbox: string;
            served?: string;
            skills?: string[];
            thinking?: string;
            /** Format: int64 */
            timeout_ms?: number;
            tool_calls?: string;
        };
        SessionUsage: {
            total: components["schemas"]["Usage"];
            turns: components["schemas"]["Usage"][];
        };
        Settings: {
            /** @description The external agent that runs the turns: claude, codex, gemini, opencode, pi, one in config.toml, or native */
            agent?: string;
            /**
             * Format: int64
             * @description How long an approval may wait before its call is denied. The server's own setting holds where it is stricter
             */
            approval_timeout_ms?: number;
            /** @description What needs approval: ask, auto, all or none. The server's own setting holds where it is stricter */
            approve?: string;
            /** @description Rules for what needs approval. The server's own setting holds where it is stricter */
            ask?: string[];
            /** @description Let the agent ask questions, which wait as approvals do */
            ask_user?: boolean;
            /** @description The URL of the provider's API. A URL from a request never gets the server's key: give one in kit.endpoint */
            base_url?: string;
            /**
             * Format: int64
             * @description The model's context window, in tokens
             */
            context_window?: number;
            /** @description Rules for what is denied. The server's own setting holds where it is stricter */
            deny?: string[];
            /** @description The workspace. On a server it must be under one of the roots */
            dir?: string;
            /** @description The models that take over, in order, on an outage or with no quota left */
            fallback?: string[];
            /** @description The session's own instructions, tools, MCP servers, skills and key, in place of those it had */
            kit?: components["schemas"]["Kit"];
            /**
             * Format: double
             * @description End the turn once it has cost this many US dollars. The server's own setting holds where it is stricter
             */
            max_cost?: number;
            /**
             * Format: int64
             * @description The most tokens in each reply
             */
            max_output_tokens?: number;
            /**
             * Format: int64
             * @description The most steps in a turn. The server's own setting holds where it is stricter
             */
            max_steps?: number;
            /**
             * Format: int64
             * @description The most tokens that a turn may use, in and out. The server's own setting holds where it is stricter
             */
            max_tokens?: number;
            /** @description The model, as PROVIDER/ID */
            model?: string;
            /** @description Fail when the context window is full, and do not summarise */
            no_compaction?: boolean;
            /** @description A JSON Schema for the answer: of one turn if given with its prompt, and of every turn if a request gives it at creation */
            output_schema?: unknown;
            /** @description Where commands run: os, none, daytona or one of [sandboxes]. The server's own setting holds where it is stricter */
            sandbox?: string;
            /** @description The names of skills to load before the model asks */
            skills?: string[];
            /** @description How hard the model reasons: off, low, medium or high */
            thinking?: string;
            /**
             * Format: int64
             * @description How long a turn may run, from its start or its last resumption. The server's own setting holds where it is stricter
             */
            timeout_ms?: number;
            /** @description How the model calls tools. Text is for a model that has no tool calls of its own */
            tool_calls?: string;
        };
        SignIn: {
            /** @description To send as the header Belay-CSRF with every request */
            csrf: string;
            /** Format: date-time */
            expires: string;
        };
        Spending: {
            model: string;
            /** Format: date-time */
            time: string;
            usage: components["schemas"]["Usage"];
        };
        SpendingPage: {
            items: components["schemas"]["Spending"][];
            /** @description If there may be more, what to send as after */
            next?: string;
        };
        StampedFile: {
            path: string;
            stamp?: string;
        };
        StepFinishedEvent: {
            continues?: boolean;
            /** Format: int64 */
            duration_ms: number;
            masked?: string[];
            model: string;
            parts: components["schemas"]["Part"][] | null;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: int64 */
            step: number;
            stop: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "step.finished";
            usage: components["schemas"]["Usage"];
        };
        StepNudgedEvent: {
            note: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "step.nudged";
        };
        StepRetriedEvent: {
            /** Format: int64 */
            attempt: number;
            class: string;
            error: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "step.retried";
            /** Format: int64 */
            wait_ms: number;
        };
        Summary: {
            /** Format: double */
            cost: number | null;
            /** Format: date-time */
            created: string;
            dir: string;
            id: string;
            model: string;
            parent?: string;
            served?: string;
            status: string;
            task?: boolean;
            title: string;
            /** Format: int64 */
            tokens: number;
            /** Format: date-time */
            updated: string;
        };
        SummaryPage: {
            items: components["schemas"]["Summary"][];
            /** @description If there may be more, what to send as after */
            next?: string;
        };
        Survey: {
            branch?: string;
            date: string;
            files?: components["schemas"]["StampedFile"][];
            folder: string;
            head?: string;
            limits: string;
            /** Format: date-time */
            time: string;
            uncommitted?: string;
        };
        Tier: {
            /** Format: int64 */
            above: number;
            /** Format: double */
            cache_read?: number;
            /** Format: double */
            cache_write?: number;
            /** Format: double */
            input?: number;
            /** Format: double */
            output?: number;
        };
        Tool: {
            description: string;
            name: string;
            /** @description JSON Schema of the arguments */
            schema: unknown;
        };
        ToolPage: {
            items: components["schemas"]["Tool"][];
            /** @description If there may be more, what to send as after */
            next?: string;
        };
        ToolsLoadedEvent: {
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            tools: string[] | null;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "tools.loaded";
        };
        ToolsNotedEvent: {
            note: string;
            /** Format: int64 */
            seq: number;
            server: string;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "tools.noted";
        };
        TurnFinished: {
            error?: string;
            note?: string;
            outcome: string;
            output: string;
            reason: string;
            session_usage: components["schemas"]["Usage"];
            /** Format: int64 */
            turn: number;
            usage: components["schemas"]["Usage"];
        };
        TurnFinishedEvent: {
            error?: string;
            note?: string;
            outcome: string;
            output: string;
            reason: string;
            /** Format: int64 */
            seq: number;
            session: string;
            session_usage: components["schemas"]["Usage"];
            /** Format: date-time */
            time: string;
            /** Format: int64 */
            turn: number;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "turn.finished";
            usage: components["schemas"]["Usage"];
        };
        TurnParkedEvent: {
            approvals: string[] | null;
            note?: string;
            secrets?: string[];
            /** Format: int64 */
            seq: number;
            session: string;
            suspended?: boolean;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "turn.parked";
        };
        TurnResumedEvent: {
            crashed: boolean;
            note?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "turn.resumed";
        };
        TurnStartedEvent: {
            commit?: string;
            folder?: string;
            images?: components["schemas"]["Image"][];
            /** Format: int64 */
            input?: number;
            key?: string;
            prompt: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            traceparent?: string;
            /** Format: int64 */
            turn: number;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "turn.started";
        };
        Undo: {
            conversation?: boolean;
            dry_run?: boolean;
            /** @description The default, unless conversation is set */
            files?: boolean;
            /** @description A turn's number or a checkpoint's label; by default before the last turn that changed files */
            to?: string;
            /** @description Also revert the changes that may not be the agent's */
            uncertain?: boolean;
            /** @description Confirm the changes that a scan inferred. Without it, an undo of any does nothing, and is unconfirmed */
            yes?: boolean;
        };
        UndoFinishedEvent: {
            conflicts?: string[];
            note?: string;
            reversed?: boolean;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            tree?: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "undo.finished";
        };
        UndoStartedEvent: {
            /** Format: int64 */
            after: number;
            changes?: string;
            conflicts?: string[];
            conversation: boolean;
            doubtful?: boolean;
            files: boolean;
            from?: string;
            lost?: string[];
            /** Format: int64 */
            redo?: number;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            to?: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "undo.started";
            uncertain?: boolean;
        };
        Undone: {
            conversation: boolean;
            files: components["schemas"]["File"][];
            recovered: boolean;
            redo: boolean;
            /** Format: int64 */
            turn: number;
            unconfirmed?: boolean;
            warnings: string[];
        };
        /** @description The data of a message in a stream. An event's id is its seq, and a delta has none. */
        Update: components["schemas"]["AgentPromptedEvent"] | components["schemas"]["AnswerRejectedEvent"] | components["schemas"]["ApprovalRequestedEvent"] | components["schemas"]["ApprovalResolvedEvent"] | components["schemas"]["BackgroundEndedEvent"] | components["schemas"]["CallFinishedEvent"] | components["schemas"]["CallStartedEvent"] | components["schemas"]["CancelRequestedEvent"] | components["schemas"]["CheckpointSkippedEvent"] | components["schemas"]["CheckpointTakenEvent"] | components["schemas"]["CompactionRequestedEvent"] | components["schemas"]["ContextCompactedEvent"] | components["schemas"]["DocumentsDroppedEvent"] | components["schemas"]["ImagesDroppedEvent"] | components["schemas"]["ReasoningDroppedEvent"] | components["schemas"]["ContextRestoredEvent"] | components["schemas"]["FilesChangedEvent"] | components["schemas"]["GrantRevokedEvent"] | components["schemas"]["HookFinishedEvent"] | components["schemas"]["InputDeliveredEvent"] | components["schemas"]["InputDroppedEvent"] | components["schemas"]["InputQueuedEvent"] | components["schemas"]["InstructionsLoadedEvent"] | components["schemas"]["ModelSwitchedEvent"] | components["schemas"]["SandboxClosedEvent"] | components["schemas"]["SandboxDivergedEvent"] | components["schemas"]["SandboxOpenedEvent"] | components["schemas"]["ConfiguredEvent"] | components["schemas"]["ForkedEvent"] | components["schemas"]["ImportedEvent"] | components["schemas"]["StepFinishedEvent"] | components["schemas"]["StepNudgedEvent"] | components["schemas"]["StepRetriedEvent"] | components["schemas"]["ToolsLoadedEvent"] | components["schemas"]["ToolsNotedEvent"] | components["schemas"]["TurnFinishedEvent"] | components["schemas"]["TurnParkedEvent"] | components["schemas"]["TurnResumedEvent"] | components["schemas"]["TurnStartedEvent"] | components["schemas"]["UndoFinishedEvent"] | components["schemas"]["UndoStartedEvent"] | components["schemas"]["UsageRecordedEvent"] | components["schemas"]["WarnedEvent"] | components["schemas"]["WorkspaceMovedEvent"] | components["schemas"]["WorkspacePlacedEvent"] | components["schemas"]["WorkspaceScannedEvent"] | components["schemas"]["WorkspaceSurveyedEvent"] | components["schemas"]["Delta"];
        Upload: {
            data: string;
        };
        Usage: {
            /** Format: int64 */
            cache_read: number;
            /** Format: int64 */
            cache_write: number;
            /** Format: int64 */
            cache_write_1h?: number;
            /** Format: double */
            cost: number | null;
            cost_estimated?: boolean;
            /** Format: int64 */
            input: number;
            /** Format: int64 */
            output: number;
        };
        UsageRecordedEvent: {
            call?: string;
            for: string;
            guessed?: boolean;
            model?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: int64 */
            steps?: number;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "usage.recorded";
            usage: components["schemas"]["Usage"];
        };
        WarnedEvent: {
            message: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            topic: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "warning";
        };
        Webhook: {
            data: components["schemas"]["Event"];
            /** Format: date-time */
            timestamp: string;
            /** @enum {string} */
            type: "approval.requested" | "turn.finished";
        };
        WorkspaceMovedEvent: {
            dir: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "workspace.moved";
        };
        WorkspacePlacedEvent: {
            conflicts?: string[];
            dir: string;
            from?: string;
            home: string;
            missing?: string[];
            note?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "workspace.placed";
            visit?: boolean;
        };
        WorkspaceScannedEvent: {
            left_out?: string[];
            /** Format: int64 */
            seq: number;
            session: string;
            /** Format: date-time */
            time: string;
            tree?: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "workspace.scanned";
            unsettled?: boolean;
        };
        WorkspaceSurveyedEvent: {
            briefing: string;
            note?: string;
            /** Format: int64 */
            seq: number;
            session: string;
            survey: components["schemas"]["Survey"];
            /** Format: date-time */
            time: string;
            /**
             * @description discriminator enum property added by openapi-typescript
             * @enum {string}
             */
            type: "workspace.surveyed";
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;

export const updateTypes: readonly string[] = [
    "agent.prompted",
    "answer.rejected",
    "approval.requested",
    "approval.resolved",
    "background.ended",
    "call.finished",
    "call.started",
    "cancel.requested",
    "checkpoint.skipped",
    "checkpoint.taken",
    "compaction.requested",
    "context.compacted",
    "context.documents_dropped",
    "context.images_dropped",
    "context.reasoning_dropped",
    "context.restored",
    "delta",
    "files.changed",
    "grant.revoked",
    "hook.finished",
    "input.delivered",
    "input.dropped",
    "input.queued",
    "instructions.loaded",
    "model.switched",
    "sandbox.closed",
    "sandbox.diverged",
    "sandbox.opened",
    "session.configured",
    "session.forked",
    "session.imported",
    "step.finished",
    "step.nudged",
    "step.retried",
    "tools.loaded",
    "tools.noted",
    "turn.finished",
    "turn.parked",
    "turn.resumed",
    "turn.started",
    "undo.finished",
    "undo.started",
    "usage.recorded",
    "warning",
    "workspace.moved",
    "workspace.placed",
    "workspace.scanned",
    "workspace.surveyed"
];
