// An extension that makes pi ask before every call, take belay's tools, and report usage and errors.
export default function (pi) {
  const { endpoints, provider, server } = JSON.parse(process.env.BELAY_PI);
  for (const [name, baseUrl] of Object.entries(endpoints)) pi.registerProvider(name, { baseUrl });
  if (provider) pi.registerProvider("belay", provider);
  if (server) pi.registerMcpServer("belay", server);

  pi.on("tool_call", async ({ toolName, toolCallId, input }, { ui }) => {
    if (!(await ui.confirm(toolName, JSON.stringify({ id: toolCallId, input })))) {
      return { block: true, reason: "This call was denied." };
    }
  });
  pi.on("message_end", ({ message }, { ui }) => {
    if (message.role === "assistant") {
      const error = message.stopReason === "error" ? message.errorMessage : "";
      ui.notify("belay:" + JSON.stringify({ usage: message.usage, error }), "info");
    }
  });
}
