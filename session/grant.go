package session

// Grant is what an answer of [AllowSession] lets run without asking again. It
// lasts until it is revoked or the session moves to another workspace.
type Grant struct {
	Approval string   `json:"approval"` // the one that gave it, which is also its ID
	Covers   []string `json:"covers"`   // that approval's [ApprovalRequested.Grants]
	By       string   `json:"by"`
}

// GrantRevoked takes a grant back. Any process may ask for it.
type GrantRevoked struct {
	Approval string `json:"approval"`
	By       string `json:"by"`
}

// Type returns "grant.revoked".
func (GrantRevoked) Type() string { return "grant.revoked" }
