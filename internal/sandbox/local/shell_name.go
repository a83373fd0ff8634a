package local

// Shell gives the path of the program that runs commands in an environment.
func Shell(env []string) string { return findShell(env)[0] }
