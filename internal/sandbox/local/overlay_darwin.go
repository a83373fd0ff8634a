package local

// overlaySources is empty, as nothing can be mounted.
func (*jail) overlaySources() map[string]string { return nil }
