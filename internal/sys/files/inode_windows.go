package files

// Inode returns 0, which means unknown.
func Inode(string) uint64 { return 0 }
