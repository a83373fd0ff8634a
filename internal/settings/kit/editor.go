package kit

// EditorServers is a secret that a kit names if an editor sent its MCP servers. They are
// the person's own, as those of mcp.json are: they run outside the sandbox, and policy judges
// their calls. Only an editor supplies it, so nothing else runs them on a request's terms.
const EditorServers = "EDITOR_MCP_SERVERS"
