package session

// AnswerRejected sends back an answer that does not fit the turn's output schema.
type AnswerRejected struct {
	Error string `json:"error"`
}

// Type returns "answer.rejected".
func (AnswerRejected) Type() string { return "answer.rejected" }
