package journal

// openForWriting cannot tell, since macOS has no leases. Only belay's own writes are journalled there.
func openForWriting(string) (held, known bool) { return false, false }
