! Functions of every result type, and a subroutine with flags.
program functions
  real :: x(3) = [1, -5, 2], a(2, 2) = reshape([1, 2, 3, 4], [2, 2])
  complex :: c(2) = [(1, 2), (3, -1)]
  complex(8) :: z(2) = [(1, 2), (3, -1)]
  real, external :: sdot
  real(8), external :: dsdot
  complex, external :: cdotu
  complex(8), external :: zdotc
  integer, external :: isamax
  print '(*(i0, 1x))', isamax(3, x, 1), nint(sdot(3, x, 1, x, 1)), nint(dsdot(2, x, 2, x, 1))
  print '(*(f0.0, 1x))', cdotu(2, c, 1, c, 1), zdotc(2, z, 1, z, -1)
  call strmv('upper', 'Transpose', 'non-unit', 2, a, 2, x, -2)
  print '(*(f0.0, 1x))', x
end program
