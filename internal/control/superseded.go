package control

// This file keeps superseded names until their users have moved to the new ones.

// A Handle lets a *bootstrap.Service give out its [Service].
type Handle struct{ service *Service }

// Hold returns the Handle of a service.
func Hold(service *Service) Handle { return Handle{service} }

func (h Handle) held() *Service { return h.service }

// JobsOf returns the Service within a *bootstrap.Service. New code calls [Listen] instead.
func JobsOf(service interface{ held() *Service }) *Service { return service.held() }
