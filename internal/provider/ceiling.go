package provider

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/belay/belay/model"
)

// leastCeiling is the lowest cap on output under which an agent can still work.
const leastCeiling = 2048

// ceilingIn gives the cap on output that a refusal, in lower case, says would be taken, or 0.
func ceilingIn(refusal string) int {
	if !Mentions(strings.NewReplacer("_", "", " ", "").Replace(refusal), "maxtokens", "maxcompletiontokens", "maxoutputtokens") {
		return 0
	}
	found := regexp.MustCompile(`(can only afford|<=|at most|less than or equal to|\[1,|between 1 and|\d >) *` + "`?" + `(\d+)`).FindStringSubmatch(refusal)
	if found == nil {
		return 0
	}
	ceiling, err := strconv.Atoi(found[2])
	if found[1] == "can only afford" {
		ceiling /= 2 // The credit falls with each request, and the next would be refused again.
	}
	if err != nil || ceiling < leastCeiling {
		return 0
	}
	return ceiling
}

// lowerCeiling learns the most output that a server allows, and reports whether that changes the request.
func (a *API) lowerCeiling(req *model.Request, refusal string) bool {
	ceiling, sent := ceilingIn(refusal), a.underCeiling(req).MaxOutput
	if ceiling == 0 || sent != 0 && sent <= ceiling {
		return false
	}
	a.ceiling = ceiling
	return true
}

// underCeiling caps a request's output at what the server has said that it allows.
func (a *API) underCeiling(req *model.Request) *model.Request {
	if a.ceiling == 0 || req.MaxOutput != 0 && req.MaxOutput <= a.ceiling {
		return req
	}
	capped := *req
	capped.MaxOutput = a.ceiling
	return &capped
}
