"""HDF5 files, in the layouts of ALOHA, EgoDex, robomimic and EgoMimic."""
