package sparse

// NBX is the protocol of Hoefler, Siebert and Lumsdaine. A rank enters a barrier once its messages have all been seen,
// and watches for those of others meanwhile. So when the barrier ends, every rank has seen all that are for it.

func sendForReceipts(x *exchange) state {
	x.sendAll()
	x.task.Watch(x.tag, tagReceipt)
	for _, m := range x.outgoing {
		x.task.Recv(m.to, tagReceipt, nil)
	}
	x.barrier = firstPhase(x.task, x.protocol.Radix)
	return passBarrier
}

func passBarrier(x *exchange) state {
	if x.barrier.isPastLast() {
		return deliverWatched(x)
	}
	for hop := range x.barrier.hops() {
		x.task.Send(x.barrier.ahead(hop), tagBarrier, nil)
		x.task.Recv(x.barrier.behind(hop), tagBarrier, nil)
	}
	x.barrier.advance()
	return passBarrier
}
