package local

// made has nothing to record on macOS, where commands cannot write to the host's /tmp.
type made struct{ file string }

func (*made) allows(string) bool { return false }
func (*made) claim(string)       {}
func (*made) settle()            {}
