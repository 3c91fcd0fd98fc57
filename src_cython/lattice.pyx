"""Steps a law over a rank's block of the lattice, tile by tile.

A sweep of one step works in the block itself. A deeper one copies each tile, with a rim as deep as its steps
reach, into scratch planes that stay in cache, steps there, and copies the result back. A cell's arithmetic is the
same on either path and in any tile, so neither depth nor tiling changes a bit.
"""

from libc.math cimport NAN

from diffusive_rule cimport diffusive_rows
from grid cimport OPEN, PERIODIC, Borders, Box, Layout, clipped, copy_box, crosses_border, row_at
from map_rule cimport MAP_VECTORS, map_rows
from network_rule cimport network_rows
from projection cimport TILE_UNITS
from row cimport Rows
from vector cimport LANES, REAL_BITS, real, vec, vload, vsplat, vstore, vwhere_le

import numpy as np

from hpcgcnn.kernels import aligned_zeros

cdef enum:
    STAGED = 24 * LANES  # cells of a masked row whose inputs are prepared at a time: whole tiles of either rule

UNITS_IN_A_TILE = TILE_UNITS


cdef struct Recording:
    real* frames
    Layout layout
    Py_ssize_t plane_size
    Py_ssize_t first
    Py_ssize_t every


# Each of these is compiled once, and is called with its own registers.
cdef void apply_network(const Rows* rows) noexcept nogil:
    network_rows(rows[0])


cdef void apply_map(const Rows* rows) noexcept nogil:
    map_rows(rows[0])


cdef void apply_diffusive(const Rows* rows, Py_ssize_t z_step) noexcept nogil:
    diffusive_rows(rows[0], z_step)


cdef void copy(
    const real* source, Layout source_layout, real* target, Layout layout, Box box, Borders borders
) noexcept nogil:
    copy_box(source, source_layout, target, layout, box, borders)


cdef inline Py_ssize_t count_not_finite(const real* cells, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    for i in range(count):
        found += cells[i] - cells[i] != 0
    return found


cdef inline Layout layout_of(real[:, :, :, ::1] planes, const Py_ssize_t* corner) noexcept nogil:
    """The layout of planes whose first element is the cell `corner`."""
    cdef Py_ssize_t y_step = planes.shape[3], z_step = planes.shape[3] * planes.shape[2]
    return Layout(-(corner[0] * z_step + corner[1] * y_step + corner[2]), z_step, y_step)


cdef class Sweeper:
    """`program` is a simulation.compiler.Program, and `block` a simulation.block.Block.

    The law reads `lags` levels of `width` planes each, newest first: the field's channels and then the drive's.
    """

    cdef const int[::1] codes
    cdef const real[::1] numbers, floors
    cdef const Py_ssize_t[:, ::1] taps  # (plane, z, y, x)
    cdef Py_ssize_t[3] reach, rim
    cdef Py_ssize_t channels, width, lags
    cdef bint is_network, is_diffusive, is_masked, has_levels
    cdef real low, high
    cdef real[:, :, :, ::1] block, scratch
    cdef real[:, ::1] stage, slots
    cdef Layout block_layout
    cdef Borders borders, no_borders
    cdef Box own
    cdef size_t[::1] pointers
    cdef real** planes
    cdef real** outputs
    cdef const real** inputs
    cdef const real** staged_inputs

    def __init__(self, program, block, scratch, rim, bint is_masked):
        """A tile's first cell goes at index `rim` of the (lags x width + channels) `scratch` planes."""
        cdef Py_ssize_t[3] corner = block.corner
        cdef Py_ssize_t k, n_inputs = len(program.taps)
        self.codes, self.numbers, self.taps = program.codes, program.numbers, program.taps
        self.reach, self.rim = program.reach, rim
        self.channels, self.width, self.lags = program.channels, program.width, program.lags
        self.is_network, self.is_masked, self.has_levels = program.is_network, is_masked, program.levels is not None
        self.is_diffusive = program.is_diffusive
        self.low, self.high = program.levels or (0, 0)
        self.floors = program.floors
        self.block, self.scratch = block.planes, scratch
        self.block_layout = layout_of(self.block, corner)
        self.own.start, self.own.stop = block.start, block.stop
        self.borders.shape, self.borders.kinds, self.borders.fixed_value = block.shape, block.kinds, block.fixed_value
        self.no_borders.kinds = [OPEN, OPEN, OPEN]
        self.pointers = np.zeros(self.lags * self.width + self.channels + 2 * n_inputs + 1, np.uintp)
        self.planes = <real**>&self.pointers[0]
        self.outputs = self.planes + self.lags * self.width
        self.inputs = <const real**>(self.outputs + self.channels)
        self.staged_inputs = self.inputs + n_inputs
        self.slots = aligned_zeros((program.slots + 1, MAP_VECTORS * LANES), f"float{REAL_BITS}")
        if is_masked:
            self.stage = aligned_zeros((n_inputs, STAGED), f"float{REAL_BITS}")
            for k in range(n_inputs):
                self.staged_inputs[k] = &self.stage[k, 0]

    def sweep(
        self,
        const Py_ssize_t[:, :, ::1] tiles,
        const Py_ssize_t[::1] sources,
        const Py_ssize_t[::1] targets,
        Py_ssize_t depth,
        real[:, :, :, :, ::1] record=None,
        Py_ssize_t first_recorded=1,
        Py_ssize_t every=1,
    ):
        """Take `depth` steps on each tile, (start or stop, axis).

        Returns how many values are not finite, in the last step and in the earlier ones that are recorded.

        `sources` are the block's planes that the law reads, and `targets` those that get the newest min(depth, lags)
        levels of the field, newest first. `record`, (frame, channel, z, y, x) over the block's own cells, gets the
        field after step `first_recorded`, and after each `every` steps from there.
        """
        cdef Py_ssize_t t, not_finite = 0
        cdef Box tile
        cdef int axis
        cdef Recording recording = Recording(NULL, Layout(0, 0, 0), 0, first_recorded, every)
        if record is not None and record.size:
            recording.frames = &record[0, 0, 0, 0, 0]
            recording.layout = layout_of(record[0], self.own.start)
            recording.plane_size = record.shape[2] * recording.layout.z_step
        with nogil:
            for t in range(tiles.shape[0]):
                for axis in range(3):
                    tile.start[axis], tile.stop[axis] = tiles[t, 0, axis], tiles[t, 1, axis]
                if depth == 1:
                    not_finite += self.step_in_block(tile, &sources[0], &targets[0], &recording)
                else:
                    not_finite += self.step_in_scratch(tile, &sources[0], &targets[0], depth, &recording)
        return not_finite

    cdef Py_ssize_t step_in_block(
        self, Box tile, const Py_ssize_t* sources, const Py_ssize_t* targets, const Recording* recording
    ) noexcept nogil:
        cdef Layout layout = self.block_layout
        cdef Box box = self.widened(tile, 1)
        cdef Py_ssize_t p
        for p in range(self.lags * self.width):
            self.planes[p] = &self.block[sources[p], 0, 0, 0]
            if crosses_border(&box, &self.borders):
                copy(self.planes[p], layout, self.planes[p], layout, box, self.borders)
        for p in range(self.channels):
            self.outputs[p] = &self.block[targets[p], 0, 0, 0]
        self.apply(layout, tile, tile.start[2])
        self.keep(recording, 1, layout, tile)
        return self.not_finite(self.outputs, layout, tile)

    cdef Py_ssize_t step_in_scratch(
        self, Box tile, const Py_ssize_t* sources, const Py_ssize_t* targets, Py_ssize_t depth, const Recording* kept
    ) noexcept nogil:
        cdef Borders borders = self.borders
        cdef Py_ssize_t[3] corner
        cdef Py_ssize_t p, c, lag, step, found = 0
        cdef real* oldest
        cdef Box box
        cdef int axis
        for axis in range(3):
            corner[axis] = tile.start[axis] - self.rim[axis]
            # A tile that is only part of a periodic axis copies in the cells beyond the ends, and steps them too.
            if borders.kinds[axis] == PERIODIC and tile.stop[axis] - tile.start[axis] < borders.shape[axis]:
                borders.kinds[axis] = OPEN
        cdef Layout layout = layout_of(self.scratch, corner)
        box = self.widened(self.needed(tile, depth - 1, &borders), 1)
        for p in range(self.lags * self.width + self.channels):
            self.planes[p] = &self.scratch[p, 0, 0, 0]  # the outputs follow the planes
        for p in range(self.lags * self.width):
            copy(&self.block[sources[p], 0, 0, 0], self.block_layout, self.planes[p], layout, box, self.borders)
        for step in range(1, depth + 1):
            box = self.needed(tile, depth - step, &borders)
            self.apply(layout, box, tile.start[2])
            if self.keep(kept, step, layout, tile) and step < depth:
                found += self.not_finite(self.outputs, layout, tile)
            for c in range(self.channels):
                oldest = self.planes[(self.lags - 1) * self.width + c]
                for lag in range(self.lags - 1, 0, -1):
                    self.planes[lag * self.width + c] = self.planes[(lag - 1) * self.width + c]
                self.planes[c], self.outputs[c] = self.outputs[c], oldest
            if step < depth:
                box = self.widened(self.needed(tile, depth - step - 1, &borders), 1)
                if crosses_border(&box, &borders):
                    for c in range(self.channels):
                        copy(self.planes[c], layout, self.planes[c], layout, box, borders)
        for lag in range(min(depth, self.lags)):
            for c in range(self.channels):
                copy(
                    self.planes[lag * self.width + c], layout,
                    &self.block[targets[lag * self.channels + c], 0, 0, 0], self.block_layout, tile, self.no_borders,
                )
        return found + self.not_finite(self.planes, layout, tile)

    cdef inline Box widened(self, Box box, Py_ssize_t steps) noexcept nogil:
        cdef int axis
        for axis in range(3):
            box.start[axis] -= steps * self.reach[axis]
            box.stop[axis] += steps * self.reach[axis]
        return box

    cdef inline Box needed(self, Box tile, Py_ssize_t steps_left, const Borders* borders) noexcept nogil:
        """The cells on which the tile's values, `steps_left` steps on, depend."""
        return clipped(self.widened(tile, steps_left), borders)

    cdef void apply(self, Layout layout, Box box, Py_ssize_t aligned_x) noexcept nogil:
        """One step, from `planes` to `outputs`. Rows grow to whole vectors, into cells that nothing reads."""
        cdef Py_ssize_t start = box.start[2] - ((box.start[2] - aligned_x) & (LANES - 1))
        cdef Py_ssize_t k, z, y
        cdef Rows rows = Rows(
            &self.codes[0], &self.numbers[0], self.inputs, self.outputs, self.taps.shape[0], self.channels, 0, 0,
            (box.stop[2] - start + LANES - 1) // LANES * LANES, box.stop[1] - box.start[1], layout.y_step,
            &self.slots[0, 0], self.slots.shape[0] - 1,
        )
        for k in range(rows.n_inputs):
            self.inputs[k] = self.planes[self.taps[k, 0]]
            self.inputs[k] += self.taps[k, 1] * layout.z_step + self.taps[k, 2] * layout.y_step + self.taps[k, 3]
        for z in range(box.start[0], box.stop[0]):
            rows.read_at = rows.write_at = row_at(&layout, z, box.start[1]) + start
            if self.is_masked:
                for y in range(rows.count):
                    self.apply_masked(rows, rows.write_at + y * rows.step)
            elif self.is_diffusive:
                apply_diffusive(&rows, layout.z_step)
            else:
                self.apply_rule(&rows)

    cdef inline void apply_rule(self, const Rows* rows) noexcept nogil:
        cdef vec low = vsplat(self.low), high = vsplat(self.high), floor, value
        cdef Py_ssize_t c, y, v
        cdef real* output
        if self.is_network:
            apply_network(rows)
        else:
            apply_map(rows)
        for c in range(self.channels if self.has_levels else self.floors.shape[0]):
            floor = low if self.has_levels else vsplat(self.floors[c])
            for y in range(rows.count):
                for v in range(rows.cells // LANES):
                    output = rows.outputs[c] + rows.write_at + y * rows.step + v * LANES
                    value = vload(output)
                    if self.has_levels:
                        vstore(output, vwhere_le(value - low, high - value, low, high))
                    else:
                        vstore(output, vwhere_le(value, floor, floor, value))

    cdef void apply_masked(self, Rows rows, Py_ssize_t at) noexcept nogil:
        """One row. A masked cell holds NaN, and keeps it. To a neighbour it reads as that neighbour's own value."""
        cdef Py_ssize_t end = at + rows.cells, k, c, v
        cdef const real* own
        cdef const real* given
        cdef real* output
        cdef vec value
        rows.inputs, rows.read_at, rows.count = self.staged_inputs, 0, 1
        while at < end:
            rows.write_at, rows.cells = at, min(end - at, <Py_ssize_t>STAGED)
            for k in range(rows.n_inputs):
                own, given, output = self.planes[self.taps[k, 0]] + at, self.inputs[k] + at, &self.stage[k, 0]
                for v in range(rows.cells // LANES):
                    value = vload(given + v * LANES)
                    vstore(output + v * LANES, vwhere_le(value, value, value, vload(own + v * LANES)))
            self.apply_rule(&rows)
            for c in range(self.channels):
                own, output = self.planes[c] + at, self.outputs[c] + at
                for v in range(rows.cells // LANES):
                    value = vload(own + v * LANES)
                    vstore(output + v * LANES, vwhere_le(value, value, vload(output + v * LANES), vsplat(NAN)))
            at += STAGED

    cdef inline bint keep(self, const Recording* recording, Py_ssize_t step, Layout layout, Box tile) noexcept nogil:
        cdef Py_ssize_t c, since = step - recording.first
        cdef real* frame
        if recording.frames != NULL and since >= 0 and since % recording.every == 0:
            frame = recording.frames + since // recording.every * self.channels * recording.plane_size
            for c in range(self.channels):
                copy(self.outputs[c], layout, frame + c * recording.plane_size, recording.layout, tile, self.no_borders)
            return True
        return False

    cdef Py_ssize_t not_finite(self, real** planes, Layout layout, Box tile) noexcept nogil:
        cdef Py_ssize_t c, z, y, found = 0
        for c in range(self.channels):
            for z in range(tile.start[0], tile.stop[0]):
                for y in range(tile.start[1], tile.stop[1]):
                    found += count_not_finite(
                        planes[c] + row_at(&layout, z, y) + tile.start[2], tile.stop[2] - tile.start[2]
                    )
        return found
