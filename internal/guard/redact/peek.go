package redact

// Peek gives what [Stream.Write] would return for a chunk, and leaves the stream as it is. It is not for an argument stream.
func (s *Stream) Peek(chunk string) string {
	ahead := s.text
	return ahead.write(chunk, false)
}
