package source

import (
	"net/url"
	"strings"

	svchost "github.com/hashicorp/terraform-svchost"

	"furrow/internal/sys/cliconfig"
	"furrow/internal/sys/proc"
)

// registryTokens are the tokens that the engine would find, the strongest first.
type registryTokens []cliconfig.Token

func loadTokens(env proc.Env, openTofu bool) (registryTokens, error) {
	var tokens registryTokens
	for name, token := range env {
		if encoded, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok {
			tokens = append(tokens, cliconfig.Token{Host: strings.NewReplacer("__", "-", "_", ".").Replace(encoded), Token: token})
		}
	}
	config, err := cliconfig.Load(env, openTofu)
	return append(tokens, config.Tokens...), err
}

// of returns the token for a host, or "". The engines look it up with its port, and Terragrunt without.
func (tokens registryTokens) of(host string) string {
	for _, name := range []string{host, (&url.URL{Host: host}).Hostname()} {
		for _, t := range tokens {
			if t.Token != "" && sameHost(t.Host, name) {
				return t.Token
			}
		}
	}
	return ""
}

func sameHost(a, b string) bool {
	first, err := svchost.ForComparison(svchost.ForDisplay(a))
	second, _ := svchost.ForComparison(svchost.ForDisplay(b))
	return err == nil && first == second
}
