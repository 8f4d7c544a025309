package device

import "cmp"

// piece returns the i-th stretch of that length, which is shorter or empty at the end.
func piece(memory []byte, i, length int) []byte {
	return memory[min(i*length, len(memory)):min((i+1)*length, len(memory))]
}

// pieces returns how many there are. Even nothing makes one, so that the ranks of a collective always meet.
func pieces(bytes, length int) int { return (max(bytes, 1)-1)/length + 1 }

// drain gives src to take piece by piece, in host memory. The next piece is on its way meanwhile.
func (k *kit) drain(src []byte, take func(i int, data []byte) error) error {
	length := k.device.Stage
	n := pieces(len(src), length)
	if k.device.GPU == nil {
		return inPlace(src, n, length, take)
	}
	stages, err := k.stages(2, length)
	if err != nil {
		return err
	}
	k.down.download(stages[0], piece(src, 0, length))
	for i := 0; i < n && err == nil; i++ {
		if err = k.down.wait(); err == nil {
			k.down.download(stages[(i+1)%2], piece(src, i+1, length))
			err = take(i, stages[i%2][:len(piece(src, i, length))])
		}
	}
	return err
}

// fill has give write dst piece by piece, in host memory. The last piece is on its way meanwhile.
func (k *kit) fill(dst []byte, give func(i int, room []byte) error) error {
	length := k.device.Stage
	n := pieces(len(dst), length)
	if k.device.GPU == nil {
		return inPlace(dst, n, length, give)
	}
	stages, err := k.stages(2, length)
	for i := 0; i < n && err == nil; i++ {
		room := stages[i%2][:len(piece(dst, i, length))]
		if err = cmp.Or(give(i, room), k.up.wait()); err == nil {
			k.up.upload(piece(dst, i, length), room)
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
