package config

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

func (v Vendor) atBedrock(env Env, id, baseURL string) (_ Access, err error) {
	// An application's inference profile does not say whose model it stands for.
	isOpaque := strings.Contains(id, ":application-inference-profile/") || strings.Contains(id, ":provisioned-model/")
	forClaude := isClaude(id) || isOpaque
	if !v.named {
		sdks := map[bool]string{true: "ANTHROPIC_BEDROCK_BASE_URL", false: "AWS_BEDROCK_BASE_URL"}
		baseURL, err = env.baseURL(baseURL, sdks[forClaude], "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", sdks[!forClaude])
	}
	if baseURL == "" && err == nil {
		baseURL, err = v.bedrockURL(env, id)
	}
	if err != nil {
		return Access{}, err
	}
	u, _ := url.Parse(baseURL) // The URL has been checked.
	u.Path = rootOf(u.Path, "openai")
	if forClaude {
		return Access{Format: BedrockClaude, BaseURL: u.String()}, nil
	}
	a := Access{Format: "openai", BaseURL: u.JoinPath("openai/v1").String()}
	if strings.Contains(id, "openai.gpt-") && !strings.Contains(id, "gpt-oss") {
		a.Format = "openai-responses"
	}
	return a, nil
}

func (v Vendor) bedrockURL(env Env, id string) (string, error) {
	source, region := env.first("AWS_REGION", "AWS_DEFAULT_REGION")
	if arn := strings.Split(id, ":"); arn[0] == "arn" && len(arn) > 3 && arn[3] != "" { // A resource is found only in its own region.
		source, region = "the ARN's region", arn[3]
	} else if v.region != "" {
		source, region = "region", v.region
	}
	domain := "amazonaws.com"
	switch {
	case region == "":
		return "", fmt.Errorf("set AWS_REGION, or region under [providers.%s] in config.toml", v.Name)
	case !regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`).MatchString(region):
		// A project or a request can name an ARN, and with "s3" for its region the host would be somebody's bucket.
		return "", fmt.Errorf("%s is %.80q, and must be a region such as us-east-1", source, region)
	case strings.HasPrefix(region, "cn-"):
		domain = "amazonaws.com.cn"
	case strings.HasPrefix(region, "eusc-"):
		domain = "amazonaws.eu"
	}
	return "https://bedrock-runtime." + region + "." + domain, nil
}
