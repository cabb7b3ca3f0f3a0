//go:build !unix

package files

// removeAtExit does nothing here: what a killed furrow leaves waits for the next run's sweep.
func removeAtExit(string) (release func()) { return func() {} }
