package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
)

func asking(a sandbox.Access, grants ...string) policy.Request {
	r := bash("make")
	r.Access, r.Grants = a, grants
	return r
}

func hosts(names ...string) sandbox.Access { return sandbox.Access{Hosts: names} }

// wantHosts checks which hosts are allowed, which a new call could ask for, and which are barred.
func wantHosts(t *testing.T, a sandbox.Access, allowed, askable, barred string) {
	t.Helper()
	for want, names := range map[string]string{"allowed": allowed, "askable": askable, "barred": barred} {
		for host := range strings.FieldsSeq(names) {
			got, permit := "askable", a.Permit(host)
			if permit.Allowed {
				got = "allowed"
			} else if permit.Barred != "" {
				got = "barred"
			}
			if got != want {
				t.Errorf("%s is %s, want %s: %+v", host, got, want, permit)
			}
		}
	}
}

func TestHostRulesAreChecked(t *testing.T) {
	for _, host := range []string{"", "https://a.test", "a.test:443", "a.test/x", "a.test b.test", "a.test,b.test", `"a.test"`, "bücher.test", ".a.test", "!a.test", "{a.test"} {
		if _, err := policy.ParseRule(policy.Deny, "network("+host+")", ""); err == nil {
			t.Errorf("network(%s) was accepted, and would match nothing", host)
		}
	}
	w := newWorld(t)
	for _, glob := range []string{"API.A.test.", "*.a.test", "*.test", "{www,api}.a.test", "ap?.a.test", "*"} {
		w.in(auto, "allow network("+glob+")").expect(asking(hosts("api.a.test")), "allow")
	}
}

func TestAskingForHosts(t *testing.T) {
	w := newWorld(t)
	grants := w.in(auto, "allow bash", "allow network(b.test)").expect(asking(hosts("a.test", "b.test", "*.c.test")), "ask").Grants
	if want := []string{"network(a.test)", "network(*.c.test)"}; !slices.Equal(grants, want) {
		t.Errorf("grants %q, want %q", grants, want)
	}
	other := asking(hosts("a.test", "x.c.test"), grants...)
	other.Command = "npm install"
	w.in(auto).expect(other, "allow")
	w.in(auto, "deny network(x.c.test)").expect(other, "deny")
	w.in(auto).expect(asking(hosts("c.test"), grants...), "ask")
	w.in(auto, "allow network").expect(asking(hosts("a.test")), "allow")
	w.in(auto, "deny network", "allow network(a.test)").expect(asking(hosts("a.test")), "deny")
	w.in(auto, "allow network(?.c.test)").expect(asking(hosts("*.c.test")), "ask")
	w.in(auto, "allow network(*.test)").expect(asking(sandbox.Access{Network: true}), "ask")
	w.in(all).expect(asking(hosts("a.test")), "deny")
}

func TestActingAsTheUserAlwaysAsks(t *testing.T) {
	w := newWorld(t)
	for name, a := range map[string]sandbox.Access{
		"network_write(a.test)": {WriteHosts: []string{"a.test"}},
		"ssh(a.test)":           {SSHHosts: []string{"a.test"}},
	} {
		grants := w.in(auto, "allow network", "allow bash").expect(asking(a, "network(a.test)"), "ask").Grants
		if want := []string{name + " for exact(make)"}; !slices.Equal(grants, want) {
			t.Errorf("grants %q, want %q", grants, want)
		}
		again := asking(a, grants...)
		w.in(auto).expect(again, "allow")
		again.Command = "make release"
		w.in(auto).expect(again, "ask")

		w.in(all, "allow network").expect(asking(a), "deny")
		w.in(all, "allow "+name).expect(asking(a), "allow")
		for _, denial := range []string{"network", "network(*.test)", "network_write(a.test)"} {
			w.in(auto, "allow "+name, "deny "+denial).expect(asking(a), "deny")
		}
	}
}

func TestHostsOfARunningCommand(t *testing.T) {
	w := newWorld(t)
	rules := []string{"allow network(*.a.test)", "ask network(ask.*)", "deny network(no.*)"}
	nothing, everything := sandbox.Access{}, sandbox.Access{Network: true}

	wantHosts(t, w.in(auto, rules...).Access(asking(nothing, "network(b.test)")), "x.a.test b.test", "a.test x.b.test ask.a.test", "no.a.test")
	wantHosts(t, w.in(auto, rules...).Access(asking(everything)), "b.test", "ask.a.test", "no.a.test")
	wantHosts(t, w.in(auto, rules...).Access(asking(hosts("*.b.test", "ask.c.test"))), "x.b.test ask.c.test", "ask.b.test c.test", "no.b.test")
	wantHosts(t, w.in(auto, "ask network").Access(asking(everything)), "b.test", "", "")
	wantHosts(t, w.in(auto).Access(asking(sandbox.Access{WriteHosts: []string{"b.test"}})), "b.test", "a.test", "")
	wantHosts(t, w.in(all, rules...).Access(asking(nothing)), "ask.a.test", "", "b.test no.a.test")
	wantHosts(t, w.in(auto, rules...).ReadOnly().Access(asking(nothing, "network(b.test)")), "", "", "x.a.test b.test")

	if w.in(auto, "deny network(a.test)").Access(asking(nothing)).Logins || !w.in(auto, rules...).Access(asking(nothing)).Logins {
		t.Error("logins are for the commands that can reach some host, and only those")
	}
}

func TestHostsOfAnExternalAgent(t *testing.T) {
	p := newWorld(t).in(auto, "deny network", "allow network(b.test)", "deny network(no.*)")
	a := p.AgentAccess(sandbox.Access{Network: true, Hosts: []string{"*.a.test"}})
	wantHosts(t, a, "api.a.test", "", "b.test no.a.test")
	if a.Logins {
		t.Error("an agent's own requests get the user's logins")
	}
}
