package session

// DocumentsDropped takes documents out of the model's context, because it does
// not take them or has no room for them. Those that came after the last reply
// go alone if there are any, since the others have been accepted. As a command
// it does nothing if there are none at all.
type DocumentsDropped struct {
	Reason string `json:"reason"`
	Note   string `json:"note"` // for the model, in place of each
}

// Type returns "context.documents_dropped".
func (DocumentsDropped) Type() string { return "context.documents_dropped" }
