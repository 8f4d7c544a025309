package device

import "cmp"

// piece cuts memory into pieces of that length and returns the i-th. The last may be shorter, and later ones are empty.
func piece(memory []byte, i, length int) []byte {
	return memory[min(i*length, len(memory)):min((i+1)*length, len(memory))]
}

// pieces returns the number of pieces. It is at least 1, so that the ranks of an empty collective still synchronize.
func pieces(bytes, length int) int { return (max(bytes, 1)-1)/length + 1 }

// downloadPieces calls take with each piece of src in host memory, while the next piece is downloaded.
func (sb *stagingBuffers) downloadPieces(src []byte, take func(i int, data []byte) error) error {
	length := sb.device.Staging
	n := pieces(len(src), length)
	if sb.device.GPU == nil {
		return inPlace(src, n, length, take)
	}
	pinned, err := sb.pinnedBuffers(2, length)
	if err != nil {
		return err
	}
	sb.down.download(pinned[0], piece(src, 0, length))
	for i := 0; i < n && err == nil; i++ {
		if err = sb.down.wait(); err == nil {
			sb.down.download(pinned[(i+1)%2], piece(src, i+1, length))
			err = take(i, pinned[i%2][:len(piece(src, i, length))])
		}
	}
	return err
}

// uploadPieces has give write each piece of dst in host memory, while the previous piece is uploaded.
func (sb *stagingBuffers) uploadPieces(dst []byte, give func(i int, room []byte) error) error {
	length := sb.device.Staging
	n := pieces(len(dst), length)
	if sb.device.GPU == nil {
		return inPlace(dst, n, length, give)
	}
	pinned, err := sb.pinnedBuffers(2, length)
	for i := 0; i < n && err == nil; i++ {
		room := pinned[i%2][:len(piece(dst, i, length))]
		if err = cmp.Or(give(i, room), sb.up.wait()); err == nil {
			sb.up.upload(piece(dst, i, length), room)
		}
	}
	return err
}

func inPlace(memory []byte, n, length int, use func(i int, data []byte) error) (err error) {
	for i := 0; i < n && err == nil; i++ {
		err = use(i, piece(memory, i, length))
	}
	return err
}
