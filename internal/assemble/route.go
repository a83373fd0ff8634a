package assemble

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// route is the way from a session to one of its models.
type route struct {
	provider.Config
	vendor config.Vendor
	access config.Access
	entry  catalog.Entry

	ownKey bool // The key is that of whoever runs belay, and not a request's.
}

// route decides where a model's requests go, and whose key and headers go with them.
func (ms *Models) route(cfg *config.Config, s session.Settings, e kit.Endpoint, name string) (r route, err error) {
	if r.vendor, err = cfg.Vendor(name); err != nil {
		return r, err
	}
	var baseURL string
	if name == s.Model || config.SameProvider(name, s.Model) && !config.LoadsFile(name) {
		baseURL = s.BaseURL
	}
	r.ownKey = !e.Foreign || baseURL == ""
	if r.ownKey {
		r.access, err = cfg.Access(r.vendor, name, baseURL)
	} else {
		r.access, err = r.vendor.ForeignAccess(name, baseURL)
	}
	if err != nil {
		return r, err
	}
	r.Config = provider.Config{
		Name: name, ID: strings.TrimPrefix(name, r.vendor.Name+"/"), BaseURL: r.access.BaseURL,
		Key: r.access.Key, Headers: r.access.Headers, FirstByte: cfg.FirstByteTimeout, Silence: cfg.SilenceTimeout,
	}
	if given := ms.home.Keys[r.vendor.Name]; given != "" && r.ownKey {
		r.Key, r.access.KeyCommand = given, config.KeyCommand{}
	}
	e.Bind(s.Model)
	if e.Provider == r.vendor.Name && !config.LoadsFile(name) {
		r.Key, r.Headers = cmp.Or(e.Key, r.Key), mergeHeaders(r.Headers, e.Headers)
		r.ownKey = r.ownKey && e.Key == ""
	}
	if r.ownKey {
		r.Headers = mergeHeaders(r.access.Account, r.Headers)
	}
	r.KeyHeaders, r.entry = r.access.KeyHeaders(r.Key, false), r.catalogEntry(cfg.Catalog)
	return r, nil
}

func mergeHeaders(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	for _, headers := range []map[string]string{under, over} {
		for name, value := range headers {
			merged[http.CanonicalHeaderKey(name)] = value
		}
	}
	return merged
}

// catalogEntry gives the window and the prices of the route's model.
func (r route) catalogEntry(models catalog.Catalog) catalog.Entry {
	listed := r.Name
	if r.vendor.IsCloud() { // The person may have given it a name of their own.
		listed = r.vendor.API + "/" + r.ID
	}
	if r.access.Regional {
		return models.FindAs(r.Name, listed).InRegion()
	}
	return models.FindAs(r.Name, listed)
}
