package console

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

// spoolMemory is how much of one source's waiting output stays in memory.
const spoolMemory = 64 << 10

// spool keeps output that must wait: a little in memory, and the rest in a private temporary file.
type spool struct {
	file   *os.File
	onDisk int64
	tail   []byte // what comes after the file's content
}

// spoolHeader precedes each piece.
type spoolHeader struct {
	Stream stream
	Fresh  bool
	Length uint32
}

func (s *spool) empty() bool { return s.onDisk == 0 && len(s.tail) == 0 }

// add keeps a piece. If it fails, the spool is as it was.
func (s *spool) add(p piece) error {
	if len(s.tail) >= spoolMemory {
		if err := s.spill(); err != nil {
			return err
		}
	}
	tail, err := binary.Append(s.tail, binary.LittleEndian, spoolHeader{p.stream, p.fresh, uint32(len(p.text))})
	if err != nil {
		return err
	}
	s.tail = append(tail, p.text...)
	return nil
}

func (s *spool) spill() error {
	if s.file == nil {
		file, err := os.CreateTemp("", ".furrow-output-")
		if err != nil {
			return err
		}
		// Where an open file can lose its name, nothing is left behind even if furrow is killed.
		_ = os.Remove(file.Name())
		s.file = file
	}
	if _, err := s.file.WriteAt(s.tail, s.onDisk); err != nil {
		return err
	}
	s.onDisk += int64(len(s.tail))
	s.tail = s.tail[:0]
	return nil
}

// drain shows every piece in order and empties the spool.
func (s *spool) drain(show func(piece)) error {
	defer s.reset()
	var content io.Reader = bytes.NewReader(s.tail)
	if s.file != nil {
		content = bufio.NewReader(io.MultiReader(io.NewSectionReader(s.file, 0, s.onDisk), content))
	}
	var text bytes.Buffer
	for {
		var header spoolHeader
		if err := binary.Read(content, binary.LittleEndian, &header); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text.Reset()
		if _, err := io.CopyN(&text, content, int64(header.Length)); err != nil {
			return err
		}
		show(piece{stream: header.Stream, fresh: header.Fresh, text: text.Bytes()})
	}
}

func (s *spool) reset() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	*s = spool{}
}
