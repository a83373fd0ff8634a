package anthropic

import (
	"bytes"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

// NewBedrock is like [New] for Bedrock's InvokeModelWithResponseStream. The base URL is that of a region's runtime.
func NewBedrock(cfg provider.Config) model.Model {
	id := cfg.ID
	if !strings.Contains(id, "claude") { // An application's profile does not name its model. Every recent one takes this one's requests.
		cfg.ID = "claude-sonnet-4-6"
	}
	api := atCloud(cfg, "bedrock-2023-05-31", "model", "stream")
	api.Path = "/model/" + url.QueryEscape(id) + "/invoke-with-response-stream"
	api.Header.Set("Accept", "application/json") // This is the type of the events inside the frames.
	return api
}

// NewVertex is like [New] for Vertex's streamRawPredict. The base URL ends in a project and a location.
func NewVertex(cfg provider.Config) model.Model {
	api := atCloud(cfg, "vertex-2023-10-16", "model")
	api.Path = "/publishers/anthropic/models/" + url.PathEscape(path.Base(cfg.ID)) + ":streamRawPredict"
	return api
}

// atCloud speaks to a cloud, which takes a bearer's token, has its own
// version of the API in the body, and refuses the settings that the path gives.
func atCloud(cfg provider.Config, version string, inPath ...string) *provider.API {
	cfg.KeyHeaders = []string{"Authorization"}
	api := New(cfg).(*provider.API)
	encode := api.Encode
	api.Encode = func(req *model.Request) ([][]byte, error) {
		body, err := encode(req)
		if err != nil {
			return nil, err
		}
		body[0], err = reopen(body[0], version, inPath)
		return body, err
	}
	return api
}

// reopen rewrites the first piece of a body, which holds the settings and ends in a comma.
func reopen(opening []byte, version string, without []string) ([]byte, error) {
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(slices.Concat(bytes.TrimSuffix(opening, []byte(",")), []byte("}")), &fields); err != nil {
		return nil, err
	}
	for _, name := range without {
		delete(fields, name)
	}
	fields["anthropic_version"] = jsontext.Value(`"` + version + `"`)
	opening, err := json.Marshal(fields, json.Deterministic(true))
	return append(bytes.TrimSuffix(opening, []byte("}")), ','), err
}
