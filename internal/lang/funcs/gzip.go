package funcs

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"sync"
	"time"

	newgzip "github.com/klauspost/compress/gzip"
)

// Go 1.27 changed the bytes that gzip gives. Other bytes replace an instance whose user_data holds them, so the release
// of Terragrunt that furrow stands for chooses between the two encoders, and the compiler never does.

// gzipAsGo127 uses the library from which Go 1.27 took its encoder. Level 6 is Go's default.
func gzipAsGo127(text string) (string, error) {
	var packed bytes.Buffer
	writer, err := newgzip.NewWriterLevel(&packed, 6)
	if err != nil {
		return "", err
	}
	writer.ModTime = time.Unix(0, 0)
	return pack(writer, &packed, text)
}

// gzipAsGo126 fails in a program that a later Go has built, since no library keeps the earlier encoder.
func gzipAsGo126(text string) (string, error) {
	if !hasGo126Encoder() {
		return "", errors.New("this build of furrow would give other bytes than Terragrunt before 1.2: use a released binary, or build with Go 1.26")
	}
	return gzipAsCompiled(text)
}

var hasGo126Encoder = sync.OnceValue(func() bool {
	packed, _ := gzipAsCompiled("test")
	return packed == "H4sIAAAAAAAA/ypJLS4BAAAA//8BAAD//wx+f9gEAAAA"
})

func gzipAsCompiled(text string) (string, error) {
	var packed bytes.Buffer
	return pack(gzip.NewWriter(&packed), &packed, text)
}

type flushingWriter interface {
	io.WriteCloser
	Flush() error
}

// pack flushes before it closes, as base64gzip does. That adds an empty block to the bytes.
func pack(writer flushingWriter, packed *bytes.Buffer, text string) (string, error) {
	_, err := io.WriteString(writer, text)
	err = errors.Join(err, writer.Flush(), writer.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}
