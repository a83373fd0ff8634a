package shell

// unattended is the environment that keeps programs from waiting for a person.
// Having no terminal is not enough: editors and password dialogs open without one.
// It has none of the variables on which tests and snapshots commonly depend, such as CI, TERM and NO_COLOR.
func unattended() []string {
	return []string{
		// Git takes the message or plan that it proposed, so that a rebase or a
		// merge carries on. Other editors fail, rather than claim an edit.
		"GIT_EDITOR=true",
		"GIT_SEQUENCE_EDITOR=true",
		"GIT_MERGE_AUTOEDIT=no",
		"EDITOR=false",
		"VISUAL=false",

		"PAGER=cat",
		"GIT_PAGER=cat",
		"GH_PAGER=cat",
		"MANPAGER=cat",
		"SYSTEMD_PAGER=cat",
		"AWS_PAGER=",

		// An empty GIT_ASKPASS also overrides core.askPass and SSH_ASKPASS.
		"GIT_TERMINAL_PROMPT=0",
		"GIT_ASKPASS=",
		"GCM_INTERACTIVE=never",
		"SSH_ASKPASS_REQUIRE=never",
		"GH_PROMPT_DISABLED=1",
		"PIP_NO_INPUT=1",
		"DEBIAN_FRONTEND=noninteractive",

		// Python then writes as it does to a terminal. Otherwise what it prints comes after its errors, and is lost when it is stopped.
		"PYTHONUNBUFFERED=1",
	}
}
