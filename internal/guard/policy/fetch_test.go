package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
)

func fetching(host string, grants ...string) policy.Request {
	return policy.Request{Tool: "web_fetch", ReadOnly: true, Access: hosts(host), Grants: grants}
}

func TestAFetchIsJudgedByItsHostWithASandboxOrNone(t *testing.T) {
	w := newWorld(t)
	for rule, verdicts := range map[string]string{
		"allow network(b.test)": "ask ask deny deny ask allow",
		"allow web_fetch":       "ask ask deny deny ask allow",
		"allow network(*.test)": "allow allow allow allow allow allow",
		"ask network(a.test)":   "ask ask deny deny ask allow",
		"deny network(a.test)":  "deny deny deny deny deny deny",
		"deny network":          "deny deny deny deny deny deny",
		"deny web_fetch":        "deny deny deny deny deny deny",
	} {
		want := strings.Fields(verdicts)
		worlds := []world{w.in(ask, rule), w.in(auto, rule), w.in(all, rule), w.in(policy.ModeNone, rule), w.in(auto, rule).unconfined(), w.in(all, rule).unconfined()}
		for i, w := range worlds {
			w.expect(fetching("a.test"), want[i])
		}
	}
	w.in(auto, "allow network", "ask web_fetch").expect(fetching("a.test"), "ask")
}

func TestFetchesAndCommandsShareTheirGrants(t *testing.T) {
	w := newWorld(t).in(auto)
	grants := w.expect(fetching("a.test"), "ask").Grants
	if !slices.Equal(grants, []string{"network(a.test)"}) {
		t.Fatalf("grants %q", grants)
	}
	w.expect(fetching("a.test", grants...), "allow")
	w.expect(asking(hosts("a.test"), grants...), "allow")
	w.expect(fetching("b.test", grants...), "ask")
}

func TestRedirectsReachWhatNeedsNoAsking(t *testing.T) {
	w := newWorld(t).in(auto, "allow network(*.b.test)", "ask network(ask.b.test)", "deny network(no.b.test)")
	for _, w := range []world{w, w.unconfined()} {
		wantHosts(t, w.Access(fetching("a.test", "network(c.test)")), "a.test www.b.test c.test", "www.a.test ask.b.test", "no.b.test")
	}
}

func TestAReadOnlySubagentFetchesWhatItsParentCouldUnasked(t *testing.T) {
	w := newWorld(t).in(auto, "allow network(a.test)")
	w.Policy = w.ReadOnly().ReadOnly()
	w.expect(fetching("a.test"), "allow")
	w.expect(fetching("b.test", "network(b.test)"), "allow")
	w.expect(fetching("b.test"), "deny")
	w.expect(asking(hosts("a.test")), "deny")
	wantHosts(t, w.Access(fetching("a.test")), "a.test", "", "b.test")
}

func TestARuleOnTheToolsHostNamesTheRightOne(t *testing.T) {
	_, err := policy.ParseRule(policy.Allow, "WebFetch(domain:a.test)", "")
	if err == nil || !strings.Contains(err.Error(), "write network(a.test)") {
		t.Errorf("got %v", err)
	}
}
