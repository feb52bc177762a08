; The grid barrier. One word of global memory counts the blocks that wait (bits 0 to 23), the blocks that
; have ended (24 to 47), and the barriers passed. Whoever completes the count lets the others go, so a
; block that returns or faults holds nobody up. The last block to end clears the word for the next launch.

; How many of the block's threads have ended, and whether one has been chosen to speak for the rest.
@terrane.grid.ended = internal addrspace(3) global i32 undef, align 4
@terrane.grid.chosen = internal addrspace(3) global i32 undef, align 4

define internal void @terrane.grid.start(ptr %reports) alwaysinline convergent nounwind {
  store i32 0, ptr addrspace(3) @terrane.grid.ended
  store i32 0, ptr addrspace(3) @terrane.grid.chosen
  call void asm sideeffect "barrier.sync 0;", "~{memory}"() convergent
  ret void
}

define internal void @terrane.grid.wait(ptr %reports) alwaysinline convergent nounwind {
  %word = getelementptr i8, ptr %reports, i64 WORD_OFFSET
  %live = call i32 asm sideeffect "barrier.red.popc.u32 $0, 0, $1;", "=r,b,~{memory}"(i1 true) convergent
  %threads = call i32 @terrane.grid.threads()
  %whole = icmp eq i32 %live, %threads
  br i1 %whole, label %first, label %choose
first:
  %place = call i32 asm "{ .reg .b32 y, z; mov.u32 $0, %tid.x; mov.u32 y, %tid.y; mov.u32 z, %tid.z; lop3.b32 $0, $0, y, z, 0xfe; }", "=r"() memory(none)
  br label %chosen
choose:
  %taken = atomicrmw xchg ptr addrspace(3) @terrane.grid.chosen, i32 1 monotonic
  br label %chosen
chosen:
  %rank = phi i32 [%place, %first], [%taken, %choose]
  %speaks = icmp eq i32 %rank, 0
  br i1 %speaks, label %arrive, label %join
arrive:
  %state = call i64 @terrane.grid.count(ptr %reports, i64 1)
  br label %spin
spin:
  %now = call i64 asm sideeffect "ld.acquire.gpu.b64 $0, [$1];", "=l,l,~{memory}"(ptr %word)
  %change = xor i64 %now, %state
  %passed = lshr i64 %change, 48
  %waits = icmp eq i64 %passed, 0
  br i1 %waits, label %spin, label %join
join:
  call void asm sideeffect "barrier.sync 0;", "~{memory}"() convergent
  br i1 %speaks, label %resign, label %done
resign:
  store i32 0, ptr addrspace(3) @terrane.grid.chosen
  br label %done
done:
  ret void
}

define internal void @terrane.grid.end(ptr %reports) alwaysinline nounwind {
  %before = call i32 asm sideeffect "atom.acq_rel.cta.shared.add.u32 $0, [$1], 1;", "=r,l,~{memory}"(ptr addrspace(3) @terrane.grid.ended)
  %ended = add i32 %before, 1
  %threads = call i32 @terrane.grid.threads()
  %last = icmp eq i32 %ended, %threads
  br i1 %last, label %leave, label %done
leave:
  %state = call i64 @terrane.grid.count(ptr %reports, i64 16777216)
  br label %done
done:
  ret void
}

; Counts this block as waiting or ended. Gives the word as that left it.
define internal i64 @terrane.grid.count(ptr %reports, i64 %step) alwaysinline nounwind {
  %word = getelementptr i8, ptr %reports, i64 WORD_OFFSET
  %before = call i64 asm sideeffect "atom.acq_rel.gpu.add.u64 $0, [$1], $2;", "=l,l,l,~{memory}"(ptr %word, i64 %step)
  %state = add i64 %before, %step
  %waiting = and i64 %state, 16777215
  %upper = lshr i64 %state, 24
  %ended = and i64 %upper, 16777215
  %counted = add i64 %waiting, %ended
  %blocks = call i64 asm "{ .reg .b32 x, y, z; mov.u32 x, %nctaid.x; mov.u32 y, %nctaid.y; mov.u32 z, %nctaid.z; mul.lo.u32 x, x, y; mul.wide.u32 $0, x, z; }", "=l"() memory(none)
  %complete = icmp eq i64 %counted, %blocks
  br i1 %complete, label %release, label %done
release:
  %onward = sub i64 281474976710656, %waiting
  %clear = sub i64 0, %state
  %over = icmp eq i64 %waiting, 0
  %change = select i1 %over, i64 %clear, i64 %onward
  ; As a read-modify-write, this carries on every block's release.
  call void asm sideeffect "red.relaxed.gpu.add.u64 [$0], $1;", "l,l,~{memory}"(ptr %word, i64 %change)
  br label %done
done:
  ret i64 %state
}

define internal i32 @terrane.grid.threads() alwaysinline nounwind {
  %threads = call i32 asm "{ .reg .b32 y, z; mov.u32 $0, %ntid.x; mov.u32 y, %ntid.y; mov.u32 z, %ntid.z; mul.lo.u32 y, y, z; mul.lo.u32 $0, $0, y; }", "=r"() memory(none)
  ret i32 %threads
}
