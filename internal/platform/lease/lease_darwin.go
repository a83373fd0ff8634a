package lease

// OpenForWriting cannot tell, since macOS has no leases.
func OpenForWriting(string) (held, known bool) { return false, false }
