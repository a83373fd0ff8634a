package config_test

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/settings/config"
)

func TestWithoutCredentials(t *testing.T) {
	got := config.Env{
		"GH_TOKEN=dummy-token-0123", "COPY=Bearer dummy-token-0123", "DATABASE_URL=postgres://app:hunter2@db/app", "KEYMAP=us",
		"APP_KEY=flower-shop-2000", "PATH=/home/me/flower-shop-2000/bin",
		"HTTPS_PROXY=http://me:hunter2@proxy:3128", "PIP_INDEX_URL=https://me:p@ss1@a.test/simple", "GOPROXY=https://me:hunter2@a.test,direct",
		"http_proxy=me:secret@localhost:3128", "SHOP_URL=mysql://root:password@db.test/shop",
		"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic YTpi",
		"GIT_CONFIG_KEY_1=url.https://me:hunter2@a.test/.insteadOf", "GIT_CONFIG_VALUE_1=git@a.test:",
	}.WithoutCredentials()
	want := config.Env{
		"KEYMAP=us", "PATH=/home/me/flower-shop-2000/bin",
		"HTTPS_PROXY=http://proxy:3128", "PIP_INDEX_URL=https://a.test/simple", "GOPROXY=https://a.test,direct", "http_proxy=localhost:3128",
		"GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=",
		"GIT_CONFIG_KEY_1=url.https://a.test/.insteadOf", "GIT_CONFIG_VALUE_1=git@a.test:",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}
