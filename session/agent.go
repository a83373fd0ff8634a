package session

// AgentPrompted is in the log before an external agent is sent a prompt. The agent
// keeps a context of its own, and this says which one and how much of ours it holds.
type AgentPrompted struct {
	Agent string `json:"agent"`
	ID    string `json:"agent_session"`   // the agent's name for its context
	Model string `json:"model,omitempty"` // as the agent reports it
	Fresh bool   `json:"fresh,omitempty"` // the context is new, so the prompt holds any history
}

// Type returns "agent.prompted".
func (AgentPrompted) Type() string { return "agent.prompted" }
