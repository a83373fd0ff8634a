#!/usr/bin/env node
// Stands between codex-acp and Codex, and has Codex ask before every command and patch.
const { spawn } = require("node:child_process");
const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");

const bundled = createRequire(realpathSync(process.env.BELAY_AGENT_PROGRAM)).resolve("@openai/codex/bin/codex.js");
const settings = ["features.plugins=false", "analytics.enabled=false"];
if (process.env.DEFAULT_AUTH_REQUEST) {
  settings.push('cli_auth_credentials_store="ephemeral"'); // a key must not replace the user's login
}
const codex = spawn(process.execPath, [bundled, ...settings.flatMap((s) => ["-c", s]), ...process.argv.slice(2)], {
  stdio: ["pipe", "inherit", "inherit"],
});
codex.on("exit", (code) => process.exit(code ?? 1));

function mend(line) {
  const message = JSON.parse(line);
  if (message.method === "turn/start" || message.params?.approvalPolicy) {
    message.params.approvalPolicy = "untrusted";
  }
  if (message.result?.decision === "cancel") {
    message.result.decision = "decline"; // which lets the model go on
  }
  return JSON.stringify(message) + "\n";
}

// Not readline, which also ends a line at U+2028.
let rest = "";
process.stdin
  .setEncoding("utf8")
  .on("data", (text) => {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    codex.stdin.write(lines.filter(Boolean).map(mend).join(""));
  })
  .on("end", () => codex.stdin.end());
