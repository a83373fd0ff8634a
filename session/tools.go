package session

// ToolsLoaded names the tools that the model is shown from now on, of those that are
// too many to show at once. It replaces the last such list, and has the newest first.
type ToolsLoaded struct {
	Tools []string `json:"tools"`
}

// Type returns "tools.loaded".
func (ToolsLoaded) Type() string { return "tools.loaded" }

// ToolsNoted tells the model something about an MCP server, such as its instructions.
// The note outlasts compactions, until another about that server replaces it. An empty
// one only ends the last. As a command it does nothing if the model has been told already.
type ToolsNoted struct {
	Server string `json:"server"`
	Note   string `json:"note"`
}

// Type returns "tools.noted".
func (ToolsNoted) Type() string { return "tools.noted" }
