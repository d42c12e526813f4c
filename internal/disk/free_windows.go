package disk

// Free is not known on Windows, where Furrow is only a client.
func Free(string) (size int64, known bool) { return 0, false }
