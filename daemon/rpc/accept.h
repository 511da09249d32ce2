// Keeps listeners alive when descriptors run out.
//
// gRPC before 1.55 never accepts again once `accept4` has failed with EMFILE. So this program has its own
// `accept4`, which the libraries get in the place of libc's. It closes the connections that there is no room
// for, and says that none is waiting. Their clients try again.
#pragma once

// Sets aside the descriptor that closing a connection takes.
void accept_prepare(void);
