package shell_test

import (
	"reflect"
	"testing"

	"github.com/belay/belay/internal/sandbox"
)

func TestHostsAreCleanedOrRefused(t *testing.T) {
	s := newConfinedSession(t)
	action, err := s.prepare("bash", args{
		"command": "true", "network": true,
		"hosts": []any{"B.test.", "*.a.test", "b.test"}, "write_hosts": []any{" c.test"}, "ssh_hosts": []any{"my_alias"},
	})
	must(t, err)
	want := sandbox.Access{Hosts: []string{"*.a.test", "b.test"}, WriteHosts: []string{"c.test"}, SSHHosts: []string{"my_alias"}}
	if !reflect.DeepEqual(action.Access, want) {
		t.Errorf("asked for %+v", action.Access)
	}
	for name, hosts := range map[string][]string{
		"hosts":       {"", "*", "*.com", "https://a.test", "a.test:443", "a.test), write(/", "аpple.test"},
		"write_hosts": {"*.a.test"},
		"ssh_hosts":   {"git@a.test", "-oProxyCommand"},
	} {
		for _, host := range hosts {
			s.want("bash", args{"command": "true", name: []any{host}}, "ERROR .*"+name+": .* is not a host.*")
		}
	}
}

func TestProgramsThatGiveUpBeforeTheProxy(t *testing.T) {
	s := newConfinedSession(t)
	for output, remedy := range map[string]string{
		"ssh: Could not resolve hostname a.test: Temporary failure":      `ssh_hosts: \["a.test"\]`,
		"ssh: connect to host 192.0.2.1 port 22: Network is unreachable": `ssh_hosts: \["192.0.2.1"\]`,
		"To get started with GitHub CLI, please run:  gh auth login":     `hosts: \["api.github.com"\]`,
		"npm error code ENEEDAUTH":                                       "write_hosts",
	} {
		s.bash("echo '"+output+"'", `[^\n]*\n\[Sandbox: .*`+remedy+`.*\]`)
	}
}
