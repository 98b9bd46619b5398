{-# LANGUAGE OverloadedStrings #-}

-- | Reading a safetensors header, which may come from anywhere and be wrong in any way.
module Tensorwell.Header
  ( Header (..),
    Entry (..),
    headerLength,
    maxHeaderLength,
    parseHeader,
    jsonObject,
    dtypesKey,
    storedShape,
    isQuantizationOf,
  )
where

import Control.Monad (foldM, unless, when)
import Data.Aeson (FromJSON, Key, Object, Value (..), parseJSON)
import qualified Data.Aeson.Key as Key
import qualified Data.Aeson.KeyMap as KeyMap
import Data.Aeson.Parser (jsonNoDup')
import Data.Aeson.Types (parseMaybe)
import Data.Attoparsec.ByteString.Char8 (endOfInput, parseOnly, skipSpace)
import Data.Bifunctor (first)
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import qualified Data.ByteString.Char8 as Chars
import Data.Ix (inRange)
import Data.List (find, sortOn)
import Data.Map.Strict (Map)
import qualified Data.Map.Strict as Map
import Data.Text (Text)
import qualified Data.Text as Text
import Data.Text.Encoding (encodeUtf8)
import Tensorwell.DType
import Tensorwell.Error (TensorwellError (MalformedFile), quoted, shown)
import Tensorwell.Number (Shape)
import Tensorwell.Request (Quantization (..))

-- | What a file holds, with carriers undone.
data Header = Header
  { -- | The tensors, in the order of their data.
    headerEntries :: [Entry],
    headerMetadata :: Map Text Text
  }
  deriving (Eq, Show)

-- | One tensor of a file, with its true dtype and shape rather than its carrier's.
data Entry = Entry
  { entryName :: Text,
    entryDType :: DType,
    entryShape :: Shape,
    entryQuantization :: Maybe Quantization,
    -- | Where its data starts, in bytes from the start of the file.
    entryOffset :: Int,
    -- | The length of its data, in bytes.
    entryLength :: Int
  }
  deriving (Eq, Show)

-- | The length of the JSON, from the file's size and its first 8 bytes.
headerLength :: Int -> ByteString -> Either TensorwellError Int
headerLength size opening
  | size < 8 = malformed ("the file is cut off: it has " <> shown size <> " bytes, too few for a header")
  | claimed > maxHeaderLength = malformed ("this is " <> maybe unknown snd (find opens lookalikes))
  | claimed > toInteger (size - 8) =
    malformed ("the file is cut off: its header needs " <> shown (claimed + 8) <> " bytes, and it has " <> shown size)
  | otherwise = Right (fromInteger claimed)
  where
    malformed = Left . MalformedFile
    claimed = Bytes.foldr (\byte rest -> toInteger byte + 256 * rest) 0 opening
    opens = (`Bytes.isPrefixOf` opening) . fst
    unknown = "not safetensors: its header would pass 100,000,000 bytes"
    lookalikes =
      [ ("version ", "a Git LFS pointer, not the file itself; run `git lfs pull`"),
        ("PK\3\4", "a zip archive or a pickle checkpoint (torch.save), not safetensors"),
        ("GGUF", "a GGUF file, not safetensors"),
        ("{", "JSON, not safetensors"),
        ("<", "a web page, not safetensors")
      ]

maxHeaderLength :: Integer
maxHeaderLength = 100000000

-- | Read the JSON, and check that its tensors exactly fill a file of this size.
parseHeader :: Int -> ByteString -> Either TensorwellError Header
parseHeader size json = first MalformedFile $ do
  fields <- jsonObject "the header" json
  metadata <- case KeyMap.lookup "__metadata__" fields of
    Just value | value /= Null -> parseMaybe parseJSON value `orElse` "the metadata is not a map from strings to strings"
    _ -> Right Map.empty
  notes <- jsonObject dtypesKey (maybe "{}" encodeUtf8 (Map.lookup dtypesKey metadata))
  let named (key, value) = first (\why -> "tensor " <> quoted (Key.toText key) <> ": " <> why) $ do
        stored <- storedEntry (Key.toText key) value
        maybe Right uncarried (KeyMap.lookup key notes) stored
      start = 8 + Bytes.length json
  entries <- traverse named (KeyMap.toList (KeyMap.delete "__metadata__" fields))
  let ordered = sortOn (\entry -> (entryOffset entry, entryLength entry)) entries
  checkLayout (size - start) ordered
  pure (Header [entry {entryOffset = start + entryOffset entry} | entry <- ordered] metadata)

dtypesKey :: Text
dtypesKey = "tensorwell.dtypes"

jsonObject :: Text -> ByteString -> Either Text Object
jsonObject what json
  | nestedPast 64 json = Left (what <> " is nested too deeply")
  | otherwise = case parseOnly (jsonNoDup' <* skipSpace <* endOfInput) json of
    Right (Object fields) -> Right fields
    Right _ -> Left (what <> " is not a JSON object")
    Left why -> Left (what <> " is not valid JSON: " <> Text.pack (take 200 why))

-- | Whether JSON is nested too deeply. aeson has no limit, and allocates for each open bracket.
nestedPast :: Int -> ByteString -> Bool
nestedPast limit = outside 0
  where
    outside depth text = case Chars.uncons text of
      Nothing -> False
      Just (char, rest)
        | depth > limit -> True
        | char == '"' -> inside depth rest
        | char == '[' || char == '{' -> outside (depth + 1) rest
        | char == ']' || char == '}' -> outside (depth - 1) rest
        | otherwise -> outside depth rest
    inside depth text = case Chars.uncons text of
      Nothing -> False
      Just ('"', rest) -> outside depth rest
      Just ('\\', rest) -> inside depth (Bytes.drop 1 rest)
      Just (_, rest) -> inside depth rest

storedEntry :: Text -> Value -> Either Text Entry
storedEntry name (Object fields) = do
  tag <- field "dtype" fields `orElse` "it has no dtype tag"
  dtype <- Map.lookup tag byTag `orElse` ("unknown dtype tag " <> quoted tag)
  shape <- (if isPacked dtype then halved dtype else Right) =<< counts "shape"
  offsets <- counts "data_offsets"
  when (product (map toInteger (filter (/= 0) shape)) > toInteger (maxBound :: Int)) $
    Left "its shape overflows 64 bits"
  let needed = toInteger (product shape) * toInteger (byteLength dtype)
  case offsets of
    [begin, end] | toInteger (end - begin) == needed -> Right (Entry name dtype shape Nothing begin (end - begin))
    _ -> Left ("data_offsets do not span the " <> shown needed <> " bytes that its shape needs")
  where
    halved dtype shape = case reverse shape of
      final : others | even final -> Right (reverse (final `div` 2 : others))
      _ -> Left (dtypeName dtype <> " needs an even last dimension in the file")
    counts :: Key -> Either Text [Int]
    counts key = case field key fields of
      Just numbers | length numbers <= 32, all (>= 0) numbers -> Right numbers
      _ -> Left (Key.toText key <> " is not a list of at most 32 integers from 0 to 2^63 - 1")
storedEntry _ _ = Left "its entry is not an object"

byTag :: Map Text DType
byTag = Map.fromList [(safetensorsTag dtype, dtype) | dtype <- [minBound ..], not (isCarried dtype)]

uncarried :: Value -> Entry -> Either Text Entry
uncarried (Object note) entry = case dtypeNamed =<< field "dtype" note of
  -- A dtype from a later release still opens, as its carrier.
  Nothing -> Right entry
  Just dtype -> do
    let paired = isCarried dtype && isComplex dtype
        stored = entryShape entry
        (shape, lanes) = splitAt (length stored - fromEnum paired) stored
    unless (safetensorsTag dtype == safetensorsTag (entryDType entry) && lanes == [2 | paired]) $
      Left (dtypesKey <> " calls it " <> dtypeName dtype <> ", which its tag and shape cannot carry")
    quantization <- if isQuantized dtype then Just <$> quantizationOf dtype else Right Nothing
    pure entry {entryDType = dtype, entryShape = shape, entryQuantization = quantization}
  where
    quantizationOf dtype = case Quantization <$> field "scale" note <*> field "zero_point" note of
      Just quantization | quantization `isQuantizationOf` dtype -> Right quantization
      _ -> Left ("its scale or zero_point in " <> dtypesKey <> " is out of range")
uncarried _ _ = Left ("its note in " <> dtypesKey <> " is not an object")

isQuantizationOf :: Quantization -> DType -> Bool
isQuantizationOf (Quantization scale zero) dtype =
  scale > 0 && not (isInfinite scale) && any (`inRange` toInteger zero) (integerRange dtype)

-- | From torch's shape to the one in a header.
storedShape :: Num a => DType -> [a] -> [a]
storedShape dtype shape
  | isCarried dtype && isComplex dtype = shape <> [2]
  | isPacked dtype, final : others <- reverse shape = reverse (2 * final : others)
  | otherwise = shape

checkLayout :: Int -> [Entry] -> Either Text ()
checkLayout available entries = do
  end <- foldM follow 0 entries
  when (end > available) $ Left ("the file is cut off: " <> shown (end - available) <> " bytes of data are missing")
  when (end < available) $ Left (shown (available - end) <> " stray bytes follow the last tensor")
  where
    follow end entry = case compare (entryOffset entry) end of
      EQ -> Right (end + entryLength entry)
      LT -> Left ("tensor " <> quoted (entryName entry) <> " overlaps the data before it")
      GT -> Left ("tensor " <> quoted (entryName entry) <> " leaves a gap after the data before it")

field :: FromJSON a => Key -> Object -> Maybe a
field key fields = parseMaybe parseJSON =<< KeyMap.lookup key fields

orElse :: Maybe a -> Text -> Either Text a
orElse found why = maybe (Left why) Right found
