package session

// ImagesDropped takes the images so far out of the model's context after the
// model refused one, which would otherwise fail every later request. As a
// command it does nothing if there are none.
type ImagesDropped struct {
	Reason string `json:"reason"`
}

// Type returns "context.images_dropped".
func (ImagesDropped) Type() string { return "context.images_dropped" }
