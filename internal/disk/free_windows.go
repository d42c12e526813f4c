package disk

func free(string) (size int64, known bool) { return 0, false }
