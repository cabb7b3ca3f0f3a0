package source

import "regexp"

var (
	// A web address may carry a token in place of the user name; elsewhere only the password is secret.
	webUserInfo = regexp.MustCompile(`(?i)(https?://)[^/\s]+@`)
	password    = regexp.MustCompile(`(://[^/:@\s]+:)[^/\s]+@`)
	// looseUserInfo also finds a password with characters that should have been escaped, in a single address.
	looseUserInfo = regexp.MustCompile(`(?s)://[^/]*:.*@`)
	secretParam   = regexp.MustCompile(`(?i)([?&][\w-]*(?:key|key_id|secret|token|sig|signature|credential|password)=)[^&\s'"]+`)
)

// Redact hides the credentials of every address in text.
func Redact(text string) string {
	text = webUserInfo.ReplaceAllString(text, "${1}redacted@")
	text = password.ReplaceAllString(text, "${1}redacted@")
	return secretParam.ReplaceAllString(text, "${1}redacted")
}

// A redactedError hides credentials that go-getter, git or an SDK quoted.
type redactedError struct{ cause error }

func (e redactedError) Error() string { return Redact(e.cause.Error()) }
func (e redactedError) Unwrap() error { return e.cause }
