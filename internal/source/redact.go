package source

import (
	"regexp"
	"slices"
)

var (
	// A web address may carry a token in place of the user name; elsewhere only the password is secret.
	webUserInfo = regexp.MustCompile(`(?i)(https?://)[^/\s]+@`)
	password    = regexp.MustCompile(`(://[^/:@\s]+:)[^/\s]+@`)
	// looseUserInfo also finds a password with characters that should have been escaped, in a single address.
	looseUserInfo = regexp.MustCompile(`(?s)://[^/]*:.*@`)
	queryParam    = regexp.MustCompile(`([?&]([\w.-]+)=)[^&\s'"]*[^&\s'":,;]`)
)

// Redact hides the credentials of every address in text.
func Redact(text string) string {
	text = webUserInfo.ReplaceAllString(text, "${1}redacted@")
	text = password.ReplaceAllString(text, "${1}redacted@")
	// Servers give their secrets any name, so only the parameters that say what to fetch are shown.
	shown := []string{"ref", "rev", "depth", "version", "tag", "digest", "archive", "checksum", "filename", "region", "aws_profile"}
	return queryParam.ReplaceAllStringFunc(text, func(param string) string {
		if parts := queryParam.FindStringSubmatch(param); !slices.Contains(shown, parts[2]) {
			return parts[1] + "redacted"
		}
		return param
	})
}

// A redactedError hides credentials that go-getter, git or an SDK quoted.
type redactedError struct{ cause error }

func (e redactedError) Error() string { return Redact(e.cause.Error()) }
func (e redactedError) Unwrap() error { return e.cause }
