package console

import "strings"

// Redacted stands for a value that is left out.
const Redacted = "<redacted>"

// Redact returns engine arguments without the values of variables and backend settings, which may be secrets.
func Redact(args []string) []string {
	redacted := make([]string, len(args))
	for i, arg := range args {
		redacted[i] = arg
		flag, setting, joined := strings.Cut(arg, "=")
		prefix := flag + "="
		if i > 0 && takesSetting(args[i-1]) {
			prefix, setting = "", arg
		} else if !joined || !takesSetting(flag) {
			continue
		}
		if name, _, ok := strings.Cut(setting, "="); ok {
			redacted[i] = prefix + name + "=" + Redacted
		}
	}
	return redacted
}

func takesSetting(flag string) bool {
	name := strings.TrimLeft(flag, "-")
	return name != flag && (name == "var" || name == "backend-config")
}
