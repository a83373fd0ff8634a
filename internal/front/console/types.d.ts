// These types are for the JSDoc in web/.
import type { components } from "../../../clients/typescript/src/schema.js";

declare global {
  type Api = components["schemas"];

  // These mirror Frame in feed.go, and Item, Call and Row in package view.
  type Frame = {
    type: string;
    seq?: number;
    changes?: { id: string; added?: string; item?: Item }[];
    group?: string;
    rows?: Row[];
    undo?: { turns: number[] | null; redo?: boolean; text: string };
  };
  type Item = {
    id: string;
    kind: "queued" | "prompt" | "text" | "reasoning" | "arguments" | "progress" | "call" | "notice" | "ending";
    turn?: number;
    start?: string;
    end?: string;
    text?: string;
    prompt?: { images?: unknown[]; steering?: boolean; delivery?: string; withdrawn?: boolean };
    reply?: { dropped?: boolean };
    progress?: { done?: number; total?: number };
    call?: Call;
    notice?: { detail?: string };
    ending?: Api["TurnFinishedEvent"];
    version?: number; // The page counts an item's changes.
  };
  type Call = {
    tool: string;
    input?: unknown;
    display: { subject: string; edits?: { path: string; old?: string; new: string }[]; plan?: { plan: { step: string; status: string }[] | null } };
    child?: string;
    request?: Api["ApprovalRequested"];
    answer?: Api["ApprovalResolvedEvent"];
    result?: Api["CallFinishedEvent"];
  };
  type Row = { id: string; kind: string; label: string; start: string; end?: string; failure?: string };

  type Child = Node | string | false | null | undefined;
}
